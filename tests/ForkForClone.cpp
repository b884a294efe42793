// Only for builds with ThreadSanitizer, which cannot follow the clone() by which QProcess starts a program.
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int clone(int (*child)(void*), void* /*stack*/, int /*flags*/, void* argument, int* descriptor) {
  const pid_t process = fork();
  if (process == 0) _exit(child(argument));
  if (process > 0) *descriptor = static_cast<int>(syscall(SYS_pidfd_open, process, 0));
  return process;
}
