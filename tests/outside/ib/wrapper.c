/* What programs do with a device besides what libibumad does. Exits 0 if all is as on Linux. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/umad.h>

#define CHECK(condition) \
	((condition) ? 0 : (fprintf(stderr, "line %d: %s (errno %d)\n", __LINE__, #condition, errno), exit(1), 0))

static unsigned char out[320], in[320];

/* A Get of the neighbour's NodeInfo. */
static int ask(int fd, int tid)
{
	unsigned char *mad = out + 64;

	memcpy(mad, "\x01\x81\x01\x01\0\0\0\x01", 8);
	mad[15] = tid, mad[17] = 0x11, mad[129] = 1;
	memset(mad + 32, 0xff, 4);
	umad_set_addr(out, 0xffff, 0, 0, 0);
	((struct ib_user_mad *)out)->timeout_ms = 5000;
	return write(fd, out, sizeof out);
}

static int answered(int fd, int tid)
{
	return read(fd, in, sizeof in) == sizeof in && in[64 + 3] == 0x81 && in[64 + 15] == tid;
}

static void *block(void *fd)
{
	poll(&(struct pollfd){ .fd = *(int *)fd, .events = POLLIN }, 1, -1);
	return NULL;
}

int main(void)
{
	int fd = umad_open_port(NULL, 0), status, pipes[2];
	CHECK(fd >= 0 && umad_register(fd, 0x81, 1, 0, NULL) == 0);

	fd_set set;
	FD_ZERO(&set);
	FD_SET(fd, &set);
	CHECK(ask(fd, 1) == 320 && select(fd + 1, &set, NULL, NULL, &(struct timeval){ 20, 0 }) == 1 && answered(fd, 1));

	int epoll = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0 && epoll_wait(epoll, &event, 1, 50) == 0);
	CHECK(ask(fd, 2) == 320 && ask(fd, 3) == 320);
	CHECK(epoll_wait(epoll, &event, 1, 20000) == 1 && answered(fd, 2));
	CHECK(epoll_wait(epoll, &event, 1, 20000) == 1 && answered(fd, 3));

	CHECK(pipe(pipes) == 0 && ask(fd, 4) == 320);
	struct pollfd both[] = { { .fd = pipes[0], .events = POLLIN }, { .fd = fd, .events = POLLIN } };
	CHECK(poll(both, 2, 20000) == 1 && both[1].revents == POLLIN && answered(fd, 4));

	if (fork() == 0)
		_exit(ask(fd, 5) == -1 && errno == EIO && close(fd) == 0 && umad_open_port(NULL, 0) >= 0 ? 0 : 1);
	CHECK(wait(&status) > 0 && status == 0);

	pthread_t thread;
	void *result;
	CHECK(pthread_create(&thread, NULL, block, &fd) == 0 && usleep(50000) == 0);
	CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);

	struct iovec whole = { in, sizeof in };
	CHECK(writev(fd, &(struct iovec){ out, sizeof out }, 1) == 320 && poll(both, 2, 20000) == 1 && readv(fd, &whole, 1) == 320);

	static const unsigned second_agent = 1; /* It is in read-only memory. */
	CHECK(umad_register(fd, 4, 1, 0, NULL) == 1 && ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &second_agent) == 0);
	struct iovec *volatile no_parts = NULL;
	CHECK(readv(fd, no_parts, 1) == -1 && errno == EFAULT);

	int copy = fcntl(fd, F_DUPFD, 600);
	CHECK(copy >= 600 && close(fd) == 0 && fcntl(copy, F_SETFL, 0) == 0 && ask(copy, 6) == 320 && answered(copy, 6));
	CHECK(dup2(pipes[1], copy) == copy && write(copy, "x", 1) == 1 && read(pipes[0], in, sizeof in) == 1);

	int issm = open("/dev/infiniband/issm0", O_RDWR);
	CHECK(issm >= 0 && open("/dev/infiniband/issm0", O_NONBLOCK) == -1 && errno == EAGAIN);
	CHECK(read(issm, in, 1) == -1 && errno == EINVAL && close(issm) == 0);
	FILE *stream = fopen("/dev/infiniband/issm0", "r");
	CHECK(stream && fclose(stream) == 0 && open("/dev/infiniband/issm0", O_NONBLOCK) >= 0);
	return 0;
}
