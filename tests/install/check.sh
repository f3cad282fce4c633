#!/usr/bin/env bash
# Shows that an installed Sandgate does its main job with the checkout deleted.
#
#   tests/install/check.sh deb FILE   as root; installs over overlays that only this script sees
#   tests/install/check.sh source     clones this repository's HEAD, builds and installs it
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tests/install/main_job.sh
source "$root/tests/install/main_job.sh"
admin_key=sg-admin-made-up-for-the-install-check-0123
server=

# Arguments: the command that stands for `sandgate`.
do_main_job() {
  "$@" config check
  "$@" doctor
  "$@" serve --listen 127.0.0.1:0 >"$work/greeting" 2>"$work/log" &
  server=$!
  for _ in {1..300}; do
    url=$(grep -soP 'ready at \K\S+' "$work/greeting") && break
    sleep 0.1
  done
  [[ -n $url ]] || die "the server did not start: $(cat "$work/log")"

  draw_a_chart
  kill "$server"
  wait "$server"
  server=
  "$@" ledger verify
}

check_source() {
  git clone --quiet "file://$root" "$work/checkout"
  (cd "$work/checkout" && cmake --preset release && cmake --build build --parallel "$(nproc)")
  cmake --install "$work/checkout/build" --prefix "$work/prefix"
  rm -rf "$work/checkout"
  mkdir -p "$work/home/.config/sandgate"
  local settings=$work/home/.config/sandgate/sandgate.toml
  printf '[sandbox]\nruntime_folder = "%s"\n' "$work/runtimes" >"$settings"
  "$work/prefix/bin/sandgate" runtime install --config "$settings"
  do_main_job env -i HOME="$work/home" SANDGATE_ADMIN_KEY=$admin_key "$work/prefix/bin/sandgate"
}

# Keeps the package's files, its user and its scripts' calls to systemd off the real system.
shield_host() {
  [[ $(readlink /proc/self/ns/mnt) != "$(readlink /proc/$PPID/ns/mnt)" ]] ||
    die "this step needs its own mount namespace"
  mount -t tmpfs tmpfs "$work"
  cp "$1" "$work/sandgate.deb"
  for folder in usr etc var opt; do
    mkdir -m 755 "$work/$folder" "$work/$folder-scratch"
    mount -t overlay overlay "/$folder" \
      -o "lowerdir=/$folder,upperdir=$work/$folder,workdir=$work/$folder-scratch"
  done
  rm -rf /opt/sandgate-runtime # Only from the overlay, so that the package has to install its own.
  for folder in "$root" /run /sys/module/apparmor; do
    [[ ! -d $folder ]] || mount -t tmpfs tmpfs "$folder"
  done
}

check_deb() {
  shield_host "$1"
  mkdir -p /etc/apparmor.d/abi
  touch /etc/apparmor.d/abi/4.0 # As on Ubuntu 24.04.
  dpkg --install "$work/sandgate.deb"
  [[ -f /etc/apparmor.d/sandgate ]] || die "the AppArmor profile is not in place"
  if command -v systemd-analyze >/dev/null; then
    systemd-analyze verify /usr/lib/systemd/system/sandgate.service
  fi
  # With as little privilege as the unit and the compose file leave it.
  do_main_job setpriv --reuid sandgate --regid sandgate --clear-groups --no-new-privs \
    --bounding-set -all env -i SANDGATE_ADMIN_KEY=$admin_key /usr/bin/sandgate

  echo "# edited" >>/etc/sandgate/sandgate.toml
  dpkg --install "$work/sandgate.deb"
  grep -q "^# edited" /etc/sandgate/sandgate.toml || die "an upgrade replaced the settings"
  dpkg --purge sandgate
  [[ ! -e /usr/bin/sandgate && ! -L /etc/apparmor.d/sandgate && ! -e /opt/sandgate-runtime ]] ||
    die "a purge left files"
  [[ -s /var/lib/sandgate/data/sandgate.db && -s /etc/sandgate/keys/master.key ]] ||
    die "a purge destroyed data"
}

if [[ ${1:-} == deb-inside ]]; then
  work=$3
  trap '[[ -z $server ]] || kill "$server"' EXIT
  check_deb "$2"
  exit
fi

work=$(mktemp -d /tmp/sandgate-install-XXXXXX)
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT
case ${1:-} in
  source) check_source ;;
  deb)
    package=$(realpath "${2:?name the .deb}")
    cd / && unshare --mount --propagation private "$root/tests/install/check.sh" \
      deb-inside "$package" "$work"
    ;;
  *) die "usage: check.sh deb FILE | source" ;;
esac
echo "The installed program did its main job."
