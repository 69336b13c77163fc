// Preloaded into paimon-sql, this counts the calls by which it changes its warehouse.
//
//   FAULT_LOG  a file that gets a line for each call
//   KILL_AT    the number of the call before which the process gets SIGKILL
//   FULL_AT    the number of the call from which the disk has no space

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static atomic_int calls;

static int has_reached(const char *variable, int call) {
    const char *limit = getenv(variable);
    return limit && call >= atoi(limit);
}

// Whether the disk is full.
static int on_path(const char *name, const char *path) {
    if (!strstr(path, "/warehouse/")) return 0;
    int call = calls++;
    if (has_reached("KILL_AT", call)) raise(SIGKILL);
    FILE *log = getenv("FAULT_LOG") ? fopen(getenv("FAULT_LOG"), "a") : NULL;
    if (log) {
        fprintf(log, "%s %s\n", name, path);
        fclose(log);
    }
    return has_reached("FULL_AT", call);
}

static int on_file(const char *name, int descriptor) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && on_path(name, path);
}

static int no_space(void) {
    errno = ENOSPC;
    return -1;
}

ssize_t write(int file, const void *bytes, size_t count) {
    return on_file("write", file) ? no_space() : REAL(write)(file, bytes, count);
}

ssize_t writev(int file, const struct iovec *parts, int count) {
    return on_file("write", file) ? no_space() : REAL(writev)(file, parts, count);
}

int mkdir(const char *path, mode_t mode) {
    int is_full = on_path("mkdir", path) && access(path, F_OK) != 0;
    return is_full ? no_space() : REAL(mkdir)(path, mode);
}

int fsync(int file) {
    on_file("sync", file);
    return REAL(fsync)(file);
}

int fdatasync(int file) {
    on_file("sync", file);
    return REAL(fdatasync)(file);
}

int rename(const char *from, const char *to) {
    on_path("rename", to);
    return REAL(rename)(from, to);
}

int unlink(const char *path) {
    on_path("unlink", path);
    return REAL(unlink)(path);
}

int unlinkat(int folder, const char *name, int flags) {
    on_file("unlink", folder);
    return REAL(unlinkat)(folder, name, flags);
}
