/* Calls on a device that block. The argument names what to do; each line printed is an outcome. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/ib_user_mad.h>

#define UMAD "/dev/infiniband/umad0"
#define ISSM "/dev/infiniband/issm0"

static struct {
	struct ib_user_mad_hdr header;
	unsigned char mad[256];
} message;

static void on_alarm(int number)
{
	(void)number;
}

static void alarm_soon(int flags)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = flags }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 100000 }, NULL);
}

static void show(const char *what, long result)
{
	printf("%s: %s\n", what, result < 0 ? strerrorname_np(errno) : "ok");
}

/* Sends a Get to a LID that nobody has, whose timeout can be read after half a second. */
static long send_to_nobody(int fd)
{
	struct ib_user_mad_reg_req2 agent = { .qpn = 1, .mgmt_class = 4, .mgmt_class_version = 1 };

	if (ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent) < 0)
		return -1;
	message.header = (struct ib_user_mad_hdr){ .id = agent.id, .timeout_ms = 500, .lid = 0x7070 };
	memcpy(message.mad, "\1\4\1\1", 4);
	return writev(fd, &(struct iovec){ &message, sizeof message }, 1);
}

static void signals(void)
{
	const int fd = open(UMAD, O_RDWR);

	alarm_soon(0);
	show("read", read(fd, &message, sizeof message));
	show("write", send_to_nobody(fd));
	alarm_soon(SA_RESTART);
	show("restarted read", read(fd, &message, sizeof message));

	const int issm = open(ISSM, O_RDWR);
	show("issm", open(ISSM, O_RDWR | O_NONBLOCK));
	alarm_soon(0);
	show("waiting for issm", open(ISSM, O_RDWR));
	if (!fork()) {
		usleep(200000);
		_exit(0);
	}
	close(issm);
	show("issm of a process that ends", open(ISSM, O_RDWR));
}

static void descriptors(void)
{
	const int first = open(UMAD, O_RDWR), copy = dup(first);
	struct stat status;

	close(first);
	show("fstat", fstat(copy, &status) < 0 || !S_ISCHR(status.st_mode) ? -1 : 0);
	show("write to a copy", send_to_nobody(copy));
	show("write from nowhere", write(copy, (void *)8, sizeof message));
	fflush(stdout);
	if (!fork()) {
		show("read in a child", readv(copy, &(struct iovec){ &message, sizeof message }, 1));
		return;
	}
	wait(NULL);
	/* An ordinary file that takes the device's number is left alone. */
	const int zero = open("/dev/zero", O_RDONLY), other = dup(copy);
	for (int round = 0; round < 3; round++)
		write(copy, &message, 1);
	dup2(zero, copy);
	show("read of another file", read(copy, &message, 1));
	const int last = dup(other);
	for (int round = 0; round < 3; round++)
		write(last, &message, 1);
	close(last);
	show("write after close", write(last, &message, 1));
}

/* Waits for ever in `read` or `poll`, and says so first. A lab that has gone ends the wait. */
static void wait_for_ever(const char *how)
{
	struct pollfd entry = { .fd = open(UMAD, O_RDWR), .events = POLLIN };

	printf("%d\n", getpid());
	fflush(stdout);
	if (entry.fd >= 0 && !strcmp(how, "poll"))
		poll(&entry, 1, -1);
	show("read", read(entry.fd, &message, sizeof message));
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (!strcmp(argv[1], "signals"))
		signals();
	else if (!strcmp(argv[1], "descriptors"))
		descriptors();
	else
		wait_for_ever(argv[1]);
	return 0;
}
