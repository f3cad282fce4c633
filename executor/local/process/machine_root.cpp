// Programs that were written for E2B make folders such as /app, and open terminals. The root that
// allows this lies in the tmpfs of /dev/shm, and so is limited and counted with it.
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "executor/kernel_files.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr const char* kRootStore = "/dev/shm/.root";

Status make_folder(const std::string& path) {
  return checked(mkdir((kWorkFolder + path).c_str(), 0755), "making " + path);
}

Status make_file(const std::string& path, std::string_view content) {
  TRY(const Fd file,
      checked_fd(open((kWorkFolder + path).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644), path));
  return write_all(file.get(), content);
}

// What is read-only stays so.
Status carry_over(const std::string& from, const std::string& to) {
  struct stat status{};
  TRY_OK(checked(lstat(from.c_str(), &status), from));
  const std::string staged = kWorkFolder + to;
  if (S_ISLNK(status.st_mode)) {
    return checked(symlink(read_link(AT_FDCWD, from).c_str(), staged.c_str()), to);
  }
  TRY_OK(S_ISDIR(status.st_mode) ? make_folder(to) : make_file(to, ""));
  return checked(mount(from.c_str(), staged.c_str(), nullptr, MS_BIND | MS_REC, nullptr), to);
}

// `opened` are made anew, with their entries carried over, so that more can be added to them.
Status carry_entries_of(const std::string& folder, const std::vector<std::string>& opened,
                        const std::vector<std::string>& left_out) {
  for (const std::string& name : list_folder(AT_FDCWD, folder + "/")) {
    const std::string path = (folder + "/").append(name);
    if (std::ranges::count(opened, path) > 0) {
      TRY_OK(make_folder(path));
      TRY_OK(carry_entries_of(path, opened, left_out));
    } else if (std::ranges::count(left_out, path) == 0) {
      TRY_OK(carry_over(path, path));
    }
  }
  return {};
}

Status add_terminals() {
  TRY_OK(make_folder("/dev/pts"));
  const std::string staged = std::string(kWorkFolder) + "/dev/";
  TRY_OK(checked(mount("devpts", (staged + "pts").c_str(), "devpts", MS_NOSUID | MS_NOEXEC,
                       "newinstance,ptmxmode=0666,mode=0620,max=16"),
                 "mount(/dev/pts)"));
  TRY_OK(checked(symlink("pts/ptmx", (staged + "ptmx").c_str()), "/dev/ptmx"));
  return carry_over(kTerminalDevice, "/dev/tty");
}

}  // namespace

Status enter_machine_root() {
  TRY_OK(checked(mkdir(kRootStore, 0755), "making a root"));
  TRY_OK(checked(mount(kRootStore, kWorkFolder, nullptr, MS_BIND, nullptr), "mounting a root"));
  TRY_OK(carry_entries_of("", {"/dev", "/etc", "/home", "/var"},
                          {kWorkFolder, "/etc/passwd", "/etc/group"}));
  for (const char* folder : {"/home", kHomeFolder, "/root", kWorkFolder}) {
    if (!path_exists(kWorkFolder + std::string(folder))) {  // A runtime path may lead through it.
      TRY_OK(make_folder(folder));
    }
  }
  TRY_OK(make_file("/etc/passwd",
                   "user:x:1000:1000::/home/user:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n"));
  TRY_OK(make_file("/etc/group", "user:x:1000:\nnogroup:x:65534:\n"));
  TRY_OK(add_terminals());
  return pivot_into(kWorkFolder);
}

}  // namespace sandgate::executor
