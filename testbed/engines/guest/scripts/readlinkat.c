/*
 * Preloaded into maintainer scripts. systemd's tools read a symbolic link through its descriptor, with an empty path,
 * and proot aborts if that link is absolute. This reads the link by its name instead.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t readlinkat(int fd, const char *path, char *target, size_t size)
{
	char in_proc[32], name[PATH_MAX] = "";

	if (*path || fd < 0)
		return syscall(SYS_readlinkat, fd, path, target, size);
	snprintf(in_proc, sizeof(in_proc), "/proc/self/fd/%d", fd);
	if (readlink(in_proc, name, sizeof(name) - 1) < 0)
		return -1;
	return readlink(name, target, size);
}
