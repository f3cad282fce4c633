#!/usr/bin/env bash
# Installs the .deb in an emulated Debian 12 that has systemd, cgroup v2 and no network, and runs
# service.sh there. It needs root, debootstrap and qemu-system-x86.
#
#   tests/install/vm.sh FILE
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
package=$(realpath "${1:?name the .deb}")
depends=$(dpkg-deb --field "$package" Depends)
needs=$(cat "$here"/../../executor/libraries/{build_runtime.py,requirements.lock} - <<<"$depends")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/sandgate/vm-$(sha256sum <<<"$needs" | cut -c1-12)
work=$(mktemp -d /var/tmp/sandgate-vm-XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT

# The package's dependencies and runtime go in beforehand, since the guest cannot fetch them.
make_system() {
  local root=$work/root
  unshare --mount debootstrap --variant=minbase --include=systemd-sysv,udev,sudo bookworm "$root"
  install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$root/usr/sbin/policy-rc.d"
  DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork --root "$root" --mount-proc \
    apt-get satisfy --yes --no-install-recommends linux-image-amd64 "$depends"
  dpkg-deb --extract "$package" "$root/unpacked"
  unshare --mount --pid --fork --root "$root" --mount-proc /unpacked/usr/bin/sandgate runtime install
  rm -r "$root/unpacked" "$root/usr/sbin/policy-rc.d" "$root"/var/cache/apt/archives/*.deb
  mkdir -p "$cache"
  cp --dereference "$root/vmlinuz" "$root/initrd.img" "$cache"
  mkfs.ext4 -q -d "$root" "$work/disk" 8G
  mv "$work/disk" "$cache/disk"
}

boot() {
  local job="sh -c 'cd /root && tar -xf /dev/vdb && ./service.sh'"
  local kernel_options=(
    root=/dev/vda rw console=ttyS0 quiet "systemd.run=\"$job\""
    systemd.run_success_action=poweroff systemd.run_failure_action=poweroff
  )
  cp "$package" "$work/sandgate.deb"
  tar -cf "$work/job.tar" -C "$work" sandgate.deb -C "$here" service.sh main_job.sh
  timeout 40m qemu-system-x86_64 -cpu max -smp 2 -m 4G -nic none -nographic -no-reboot \
    -kernel "$cache/vmlinuz" -initrd "$cache/initrd.img" -append "${kernel_options[*]}" \
    -drive "file=$cache/disk,format=raw,if=virtio,snapshot=on" \
    -drive "file=$work/job.tar,format=raw,if=virtio,readonly=on" </dev/null
}

[[ -f $cache/disk ]] || make_system
boot | tee "$work/console"
grep -q "The service passed every check" "$work/console"
