// The calls that pass a pointer to the kernel, with the signatures that kernel_arguments.h describes.
#pragma once

// clang-format off

// System calls that glibc 2.28 wraps under the same name and with the same pointers.
#define WHOFREED_WRAPPED_SYSTEM_CALLS(X) \
  X(read, "-b") X(pread64, "-b") X(pwrite64, "-b") X(readv, "-v") X(writev, "-v") X(preadv, "-v") X(pwritev, "-v") \
  X(preadv2, "-v") X(pwritev2, "-v") X(vmsplice, "-v") X(process_vm_readv, "-v-n") X(process_vm_writev, "-v-n") \
  X(sendfile, "--p") X(copy_file_range, "-p-p") X(getrandom, "b") \
  X(recvfrom, "-b--pp") X(sendto, "-b--n") X(recvmsg, "-m") X(sendmsg, "-m") X(recvmmsg, "-M--p") X(sendmmsg, "-M") \
  X(bind, "-n") X(connect, "-n") X(accept, "-pp") X(accept4, "-pp") X(getsockname, "-pp") X(getpeername, "-pp") \
  X(getsockopt, "---pp") X(setsockopt, "---n") X(socketpair, "---p") X(pipe2, "p") \
  X(poll, "n") X(ppoll, "n-ps") X(select, "-pppp") X(epoll_ctl, "---E") X(epoll_wait, "-n") X(epoll_pwait, "-n--s") \
  X(open, "p") X(openat, "-p") X(creat, "p") X(faccessat, "-p") \
  X(statx, "-p--p") X(statfs, "pp") X(fstatfs, "-p") X(getcwd, "b") X(chdir, "p") X(chroot, "p") \
  X(mkdir, "p") X(mkdirat, "-p") X(rmdir, "p") X(unlink, "p") X(unlinkat, "-p") \
  X(rename, "pp") X(renameat, "-p-p") X(renameat2, "-p-p") X(linkat, "-p-p") \
  X(symlink, "pp") X(symlinkat, "p-p") X(readlink, "pb") X(readlinkat, "-pb") \
  X(chmod, "p") X(fchmodat, "-p") X(chown, "p") X(lchown, "p") X(fchownat, "-p") \
  X(utime, "pp") X(utimes, "pp") X(futimesat, "-pp") X(utimensat, "-pp") \
  X(getxattr, "ppb") X(lgetxattr, "ppb") X(fgetxattr, "-pb") X(setxattr, "ppb") X(lsetxattr, "ppb") \
  X(fsetxattr, "-pb") X(listxattr, "pb") X(llistxattr, "pb") X(flistxattr, "-b") \
  X(removexattr, "pp") X(lremovexattr, "pp") X(fremovexattr, "-p") \
  X(inotify_add_watch, "-p") X(fanotify_mark, "----p") X(memfd_create, "p") X(name_to_handle_at, "-ppp") \
  X(open_by_handle_at, "-p") X(umount2, "p") X(pivot_root, "pp") X(swapon, "p") X(swapoff, "p") \
  X(fcntl, "--l") X(mincore, "--p") \
  X(wait4, "-p-p") X(waitid, "--p") X(getrusage, "-p") X(sysinfo, "p") X(uname, "p") \
  X(sethostname, "b") X(setdomainname, "b") X(getrlimit, "-p") X(setrlimit, "-p") X(prlimit64, "--pp") \
  X(getgroups, "-c") X(setgroups, "-c") X(getresuid, "ppp") X(getresgid, "ppp") X(capget, "pp") X(capset, "pp") \
  X(sched_getparam, "-p") X(sched_setparam, "-p") X(sched_setscheduler, "--p") X(sched_rr_get_interval, "-p") \
  X(sched_getaffinity, "--c") X(sched_setaffinity, "--c") \
  X(nanosleep, "pp") X(clock_nanosleep, "--pp") X(getitimer, "-p") X(setitimer, "-pp") X(adjtimex, "p") \
  X(timerfd_gettime, "-p") X(timerfd_settime, "--pp") \
  X(signalfd, "-p") X(msgsnd, "-p") X(msgrcv, "-p") X(semop, "-n") X(semtimedop, "-n-p")

// Other functions of glibc 2.28 that pass their arguments to the kernel without reading them first.
#define WHOFREED_LIBC_FUNCTIONS(X) \
  X(pread, "-b") X(pwrite, "-b") X(preadv64, "-v") X(pwritev64, "-v") X(preadv64v2, "-v") X(pwritev64v2, "-v") \
  X(__read_chk, "-b") X(__pread_chk, "-b") X(__pread64_chk, "-b") X(sendfile64, "--p") X(getentropy, "b") \
  X(recv, "-b") X(send, "-b") X(__recv_chk, "-b") X(eventfd_read, "-p") \
  X(__poll_chk, "n") X(__ppoll_chk, "n-ps") X(pselect, "-pppps") X(sigsuspend, "s") X(sigpending, "p") \
  X(sigwait, "p") X(sigwaitinfo, "pp") X(sigtimedwait, "ppp") \
  X(open64, "p") X(openat64, "-p") X(creat64, "p") X(__open_2, "p") X(__open64_2, "p") X(__openat_2, "-p") \
  X(__openat64_2, "-p") X(euidaccess, "p") X(eaccess, "p") X(truncate64, "p") X(lchmod, "p") \
  X(__xstat, "-pp") X(__xstat64, "-pp") X(__lxstat, "-pp") X(__lxstat64, "-pp") X(__fxstat, "--p") \
  X(__fxstat64, "--p") X(__fxstatat, "--pp") X(__fxstatat64, "--pp") X(__xmknod, "-p") X(__xmknodat, "--p") \
  X(statfs64, "pp") X(fstatfs64, "-p") X(statvfs, "p") X(statvfs64, "p") X(pathconf, "p") X(ftok, "p") \
  X(__getcwd_chk, "b") X(__readlink_chk, "pb") X(__readlinkat_chk, "-pb") X(__getgroups_chk, "-c") \
  X(mkfifo, "p") X(mkfifoat, "-p") X(lutimes, "p") X(futimens, "-p") X(umount, "p") X(fcntl64, "--l") \
  X(opendir, "p") X(scandir, "p") X(scandir64, "p") X(scandirat, "-p") X(scandirat64, "-p") \
  X(getdirentries, "-b") X(getdirentries64, "-b") X(ttyname_r, "-b") \
  X(fopen, "p") X(fopen64, "p") X(freopen, "p") X(freopen64, "p") X(fread, "e") X(fwrite, "e") \
  X(fread_unlocked, "e") X(fwrite_unlocked, "e") X(__fread_chk, "p") X(__fread_unlocked_chk, "p") \
  X(waitpid, "-p") X(wait3, "p-p") X(getrlimit64, "-p") X(setrlimit64, "-p") X(prlimit, "--pp") \
  X(pthread_getaffinity_np, "--c") X(pthread_setaffinity_np, "--c")

// Functions that a supported glibc may lack, or whose names a library may use for a variable.
// See libc_binding.h.
#define WHOFREED_OPTIONAL_LIBC_FUNCTIONS(X) \
  X(stat, "pp") X(stat64, "pp") X(lstat, "pp") X(lstat64, "pp") X(fstat, "-p") X(fstat64, "-p") \
  X(fstatat, "-pp") X(fstatat64, "-pp") X(mknod, "p") X(mknodat, "-p") X(getdents64, "-b") \
  X(epoll_pwait2, "-n-ps") X(mq_send, "-b") X(mq_receive, "-b-p") X(mq_timedsend, "-b--p") \
  X(mq_timedreceive, "-b-pp") X(timer_gettime, "-p") \
  X(timer_settime, "--pp") X(times, "p") X(link, "pp") X(access, "p") \
  X(acct, "p") X(mount, "ppp-p") X(pipe, "p") X(splice, "-p-p") X(truncate, "p") X(wait, "p") X(remove, "p")

// System calls that the table above omits, which are checked only in syscall().
#define WHOFREED_OTHER_SYSTEM_CALLS(X) \
  X(write, "-b") X(ioctl, "--i") X(futex, "f") X(execve, "paa") X(execveat, "-paa") X(pselect6, "-ppppp") \
  X(stat, "pp") X(lstat, "pp") X(fstat, "-p") X(newfstatat, "-pp") X(mknod, "p") X(mknodat, "-p") \
  X(getdents, "-n") X(getdents64, "-n") X(getcpu, "pp") X(time, "p") X(gettimeofday, "pp") \
  X(clock_gettime, "-p") X(clock_getres, "-p") X(clock_settime, "-p") X(timer_create, "-pp") \
  X(rt_sigaction, "-pp") X(rt_sigprocmask, "-pp") X(rt_sigpending, "p") X(rt_sigsuspend, "s") \
  X(rt_sigtimedwait, "ppp") X(rt_sigqueueinfo, "--p") X(rt_tgsigqueueinfo, "---p") X(sigaltstack, "pp") \
  X(signalfd4, "-p") X(sched_getattr, "-p") X(sched_setattr, "-p") X(perf_event_open, "p") X(bpf, "-n") \
  X(seccomp, "--p") X(add_key, "ppb") X(request_key, "ppp") X(get_mempolicy, "pp") X(set_mempolicy, "-p") \
  X(mbind, "---p") X(io_setup, "-p") X(io_submit, "--c") X(io_getevents, "---cp") X(mq_open, "p") \
  X(mq_unlink, "p") X(mq_timedsend, "-b--p") X(mq_timedreceive, "-b-pp") X(mq_getsetattr, "-pp") \
  X(timer_gettime, "-p") X(timer_settime, "--pp") X(times, "p") X(link, "pp") X(access, "p") \
  X(acct, "p") X(mount, "ppp-p") X(pipe, "p") X(splice, "-p-p") X(truncate, "p")

// System calls of Linux 5.1 and later, by the number that every architecture uses: older headers lack them.
#define WHOFREED_NUMBERED_SYSTEM_CALLS(X) \
  X(pidfd_send_signal, 424, "--p") X(io_uring_setup, 425, "-p") X(io_uring_register, 427, "--n") \
  X(open_tree, 428, "-p") X(move_mount, 429, "-p-p") X(fsopen, 430, "p") X(fsconfig, 431, "--pp") \
  X(fspick, 433, "-p") X(clone3, 435, "b") X(openat2, 437, "-pb") X(faccessat2, 439, "-p") \
  X(process_madvise, 440, "-n") X(epoll_pwait2, 441, "-n-ps") X(mount_setattr, 442, "-p-b") \
  X(landlock_create_ruleset, 444, "b") X(landlock_add_rule, 445, "--p") X(futex_waitv, 449, "n--p") \
  X(cachestat, 451, "-pp") X(fchmodat2, 452, "-p")

// clang-format on
