/* The ways to the lab's sysfs that libc has besides open, and the ways to start a child. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1), 0))
#define ADAPTER "/sys/class/infiniband/mlx5_0"

static int is_infiniband(const struct dirent *entry)
{
	return strncmp(entry->d_name, "infiniband", 10) == 0;
}

static int count_infiniband(DIR *stream)
{
	int count = 0;

	for (struct dirent *entry; (entry = readdir(stream));)
		count += is_infiniband(entry);
	return count;
}

static int is_node_guid(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return strcmp(path + place->base, "node_guid") == 0;
}

static int child_succeeds(void)
{
	int status;

	return wait(&status) > 0 && status == 0;
}

int main(void)
{
	DIR *classes = opendir("/sys/class");
	CHECK(count_infiniband(classes) == 3 && count_infiniband(classes) == 0);
	rewinddir(classes);
	CHECK(count_infiniband(classes) == 3 && faccessat(dirfd(classes), "infiniband/mlx5_0", R_OK, 0) == 0);

	struct dirent **list;
	CHECK(scandir("/sys/class/", &list, is_infiniband, alphasort) == 3 && !strcmp(list[1]->d_name, "infiniband_mad"));
	free(list[0]), free(list[1]), free(list[2]), free(list);

	glob_t found;
	CHECK(glob("/sys/class/inf*/*/ports/1", GLOB_MARK, NULL, &found) == 0 && found.gl_pathc == 1);
	CHECK(!strcmp(found.gl_pathv[0], ADAPTER "/ports/1/"));
	CHECK(nftw(ADAPTER, is_node_guid, 4, 0) == 1);
	char resolved[PATH_MAX], *allocated = realpath(ADAPTER "/ports/..", NULL);
	CHECK(allocated && realpath(ADAPTER, resolved) && !strcmp(allocated, resolved));
	CHECK(freopen(ADAPTER "/node_type", "r", stdin) && getchar() == '1');

	char *test[] = { "test", "-e", ADAPTER, NULL }, *nothing[] = { NULL };
	CHECK(posix_spawn(NULL, "/usr/bin/test", NULL, NULL, test, nothing) == 0 && child_succeeds());
	CHECK(posix_spawnp(NULL, "test", NULL, NULL, test, nothing) == 0 && child_succeeds());
	if (vfork() == 0)
		_exit(execve("/usr/bin/test", test, nothing));
	CHECK(child_succeeds());
	if (fork() == 0)
		_exit(fexecve(open("/usr/bin/test", O_RDONLY), test, nothing));
	CHECK(child_succeeds());
#ifdef __x86_64__
	if (fork() == 0)
		_exit(execle("/usr/bin/test", "test", "a", "=", "a", "-a", "-e", ADAPTER, NULL, nothing));
	CHECK(child_succeeds());
	if (fork() == 0)
		_exit(execle("/bin/sh", "sh", "-c", "test $A = 1", NULL, (char *[]){ "A=1", NULL }));
	CHECK(child_succeeds());
	if (fork() == 0)
		_exit(clearenv() || execlp("test", "test", "-e", ADAPTER, NULL));
	CHECK(child_succeeds());
	if (fork() == 0)
		_exit(clearenv() || execl("/usr/bin/test", "test", "-e", ADAPTER, NULL));
	CHECK(child_succeeds() && execl("/nowhere", "1", "2", "3", "4", "5", "6", NULL) == -1);
#endif
	CHECK(clearenv() == 0 && system("test -e " ADAPTER) == 0);
	CHECK(clearenv() == 0 && pclose(popen("test -e " ADAPTER, "r")) == 0);
	return 0;
}
