/* With LD_PRELOAD, makes every sync 2 ms slower, as on a cloud volume. */
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int fd) {
    usleep(2000);
    return syscall(call, fd);
}

int fsync(int fd) { return slowly(SYS_fsync, fd); }
int fdatasync(int fd) { return slowly(SYS_fdatasync, fd); }
