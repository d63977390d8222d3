#!/usr/bin/env bash
# Builds a release in dist/: an archive for each platform, Debian packages for
# those of Linux, and SHA256SUMS. It needs Go, GNU tar and dpkg-deb.
#
#   VERSION    such as 1.2.3; the default is what Go reads from the git checkout
#   PLATFORMS  such as "linux/amd64 darwin/arm64"
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

go=${GO:-go}
read -ra platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
version=${VERSION:-}
version=${version#v}
if [[ -n $version && ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$ ]]; then
	echo "VERSION must be like 1.2.3 or 1.2.3-rc.1, not \"$VERSION\"." >&2
	exit 1
fi
if [[ ${platforms[*]} == *linux/* ]] && ! command -v dpkg-deb >/dev/null; then
	echo "dpkg-deb is not on PATH, and is needed for the Debian packages." >&2
	exit 1
fi

# With the commit's time on every file, two builds of it are the same.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH CGO_ENABLED=0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build OS ARCH leaves the program in $work/OS-ARCH.
build() {
	[[ -e $work/$1-$2 ]] || GOOS=$1 GOARCH=$2 "$go" build -trimpath -o "$work/$1-$2" \
		-ldflags "-s -w -X github.com/picket-ha/picket/internal/version.release=$version" ./cmd/picket
}

# manual DIR copies the documents and the examples there.
manual() {
	mkdir -p "$1"
	cp -R README.md CHANGELOG.md docs configs "$1"
	find "$1" -name '*_test.*' -delete
	chmod -R u=rwX,go=rX "$1"
}

archive() {
	local name=picket_${version}_$1_$2
	manual "$work/$name"
	cp "$work/$1-$2" "$work/$name/picket"
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "dist/$name.tar.gz" "$name"
}

# seal PACKAGE ARCH ROOT makes a .deb of ROOT. To dpkg, "~" marks a pre-release.
seal() {
	local size
	size=$(du -sk --apparent-size "$3" | cut -f1)
	mkdir -p "$3/DEBIAN"
	sed "s/@VERSION@/${version//-/\~}/; s/@ARCH@/$2/; s/@SIZE@/$size/" "packaging/debian/$1.control" >"$3/DEBIAN/control"
	(cd "$3" && find usr -type f | LC_ALL=C sort | xargs -r md5sum >DEBIAN/md5sums)
	dpkg-deb --root-owner-group -Zgzip --build "$3" "dist/$1_${version}_$2.deb" >/dev/null
}

deb() {
	local root=$work/deb-$1 role
	install -D "$work/linux-$1" "$root/usr/bin/picket"
	install -D -m 644 -t "$root/usr/lib/systemd/system" configs/systemd/*.service
	install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
	manual "$root/usr/share/doc/picket"
	for role in server sentinel; do
		sed "s|^dir \.$|dir /var/lib/picket/$role|" "configs/$role.conf" | install -D -m 640 /dev/stdin "$root/etc/picket/$role.conf"
		echo "/etc/picket/$role.conf" >>"$root/DEBIAN/conffiles"
	done
	"$native" completion bash | install -D -m 644 /dev/stdin "$root/usr/share/bash-completion/completions/picket"
	"$native" completion zsh | install -D -m 644 /dev/stdin "$root/usr/share/zsh/vendor-completions/_picket"
	"$native" completion fish | install -D -m 644 /dev/stdin "$root/usr/share/fish/vendor_completions.d/picket.fish"
	seal picket "$1" "$root"
}

links_deb() {
	local root=$work/deb-links name
	mkdir -p "$root/usr/bin"
	for name in {redis,valkey}-{server,sentinel}; do
		ln -s picket "$root/usr/bin/$name"
	done
	seal picket-redis-links all "$root"
}

# The program for this machine says which version it is.
host_os=$("$go" env GOHOSTOS) host_arch=$("$go" env GOHOSTARCH)
build "$host_os" "$host_arch"
native=$work/$host_os-$host_arch
version=$("$native" version | cut -d' ' -f2)

rm -rf dist
mkdir dist
for platform in "${platforms[@]}"; do
	os=${platform%/*} arch=${platform#*/}
	build "$os" "$arch"
	archive "$os" "$arch"
	if [[ $os == linux ]]; then
		deb "$arch"
	fi
done
if [[ ${platforms[*]} == *linux/* ]]; then
	links_deb
fi
cd dist
sha256sum picket* | tee SHA256SUMS
