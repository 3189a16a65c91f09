/* With LD_PRELOAD, copies each file that is synced to NAME.synced: what a power cut would leave. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int keep(int fd) {
    char link[64], path[PATH_MAX] = {0}, partial[PATH_MAX + 32], synced[PATH_MAX + 32];
    struct stat file;
    off_t offset = 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &file) || readlink(link, path, sizeof path - 1) < 0) return -1;
    if (!S_ISREG(file.st_mode)) return 0;
    snprintf(partial, sizeof partial, "%s.%ld", path, syscall(SYS_gettid));
    snprintf(synced, sizeof synced, "%s.synced", path);
    int copy = open(partial, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    while (sendfile(copy, fd, &offset, 1 << 20) > 0) {}
    close(copy);
    return rename(partial, synced);
}

int fsync(int fd) { return keep(fd); }
int fdatasync(int fd) { return keep(fd); }
