/* sandbox WHAT PROGRAM...: runs a program as a container might. WHAT is "seccomp" or "memory", whose
 * call then fails with EPERM, or "listener", which takes the one seccomp listener there can be. */

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	const int listens = !strcmp(argv[1], "listener");
	const int refused = listens ? SYS_reboot : !strcmp(argv[1], "seccomp") ? SYS_seccomp : SYS_process_vm_readv;
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, refused, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { sizeof filter / sizeof *filter, filter };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	const int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0, &program);
	if (listener < 0 || (listens && fcntl(listener, F_SETFD, 0) < 0))
		return 3;
	execvp(argv[2], argv + 2);
	return 127;
}
