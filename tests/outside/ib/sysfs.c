/* Counters, node_desc and the type of the devices, by descriptor and by stream. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1), 0))
#define ADAPTER "/sys/class/infiniband/mlx5_0"
#define COUNTER ADAPTER "/ports/1/counters/port_rcv_errors"
#define SET(value) CHECK(system("madlab counters set lid:$(cat " ADAPTER "/ports/1/lid) PortRcvErrors=" #value) == 0)

static int holds(int fd, const char *wanted)
{
	char text[80] = "";

	return pread(fd, text, sizeof(text) - 1, 0) > 0 && !strcmp(text, wanted);
}

static void counters(void)
{
	int fd = open(COUNTER, O_RDONLY), copy = dup(fd), number;
	FILE *stream = fopen(COUNTER, "r");
	char text[8] = "";

	SET(1000);
	CHECK(holds(fd, "1000\n") && read(fd, text, 2) == 2);
	SET(7);
	/* Only a read from the start gives a new value. */
	CHECK(read(fd, text + 2, 5) == 3 && !strcmp(text, "1000\n"));
	CHECK(close(fd) == 0 && holds(copy, "7\n"));
	rewind(stream);
	CHECK(fscanf(stream, "%d", &number) == 1 && number == 7);
	SET(8);
	CHECK(fseek(stream, 0, SEEK_SET) == 0 && fscanf(stream, "%d", &number) == 1 && number == 8);
	CHECK(freopen(COUNTER, "r", stdin) && getchar() == '8');

	/* Another file that gets the stream's number is not taken for the counter. */
	fd = fileno(stream);
	while (dup(0) < fd) {}
	CHECK(fclose(stream) == 0);
	CHECK((stream = tmpfile()) && fileno(stream) == fd && write(fd, "own\n", 4) == 4 && holds(fd, "own\n"));
}

static void description(void)
{
	int reader = open(ADAPTER "/node_desc", O_RDONLY), writer = open(ADAPTER "/node_desc", O_WRONLY | O_TRUNC);
	FILE *stream = fopen(ADAPTER "/node_desc", "w");

	CHECK(write(writer, "first", 5) == 5 && write(writer, "", 0) == 0 && holds(reader, "first\n"));
	CHECK(write(writer, "second", 6) == 6 && close(writer) == 0 && holds(reader, "second\n"));
	CHECK(fputs("third", stream) >= 0 && fclose(stream) == 0 && holds(reader, "third\n"));
}

static void devices(void)
{
	struct dirent **list;
	struct stat by_path, by_descriptor;
	int folder = open("/dev/infiniband", O_RDONLY | O_DIRECTORY);

	CHECK(scandir("/dev/infiniband", &list, NULL, alphasort) == 5);
	for (int index = 2; index < 5; index++) {
		int fd = openat(folder, list[index]->d_name, O_RDWR);

		CHECK(list[index]->d_type == DT_CHR && fstatat(folder, list[index]->d_name, &by_path, 0) == 0);
		CHECK(S_ISCHR(by_path.st_mode) && major(by_path.st_rdev) == 231 && fstat(fd, &by_descriptor) == 0);
		CHECK(by_descriptor.st_mode == by_path.st_mode && by_descriptor.st_rdev == by_path.st_rdev);
		CHECK(by_descriptor.st_ino == by_path.st_ino && write(fd, "x", 1) == -1 && close(fd) == 0);
	}
}

int main(void)
{
	counters();
	description();
	devices();
	return 0;
}
