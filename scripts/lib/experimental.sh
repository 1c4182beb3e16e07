# shellcheck shell=bash
# PostgreSQL from Debian's experimental suite, unpacked into a folder. Nothing is installed.
#
# Those packages need the libraries of Debian's unstable suite, its C library included. So the
# libraries are unpacked too, and each program is pointed at them and at their loader.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Makes apt, in this process, see only the two suites, on the mirror that the system uses.
use_experimental_suite() {
	local state=$1 mirror suite

	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ -n $mirror ]] || die "apt knows no mirror of Debian; run apt-get update on a Debian system"

	mkdir -p "$state/lists/partial"
	touch "$state/status"
	for suite in unstable experimental; do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
	done >"$state/sources.list"
	apt_options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status"
		-o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
	apt-get "${apt_options[@]}" update >&2
}

# libraries_of PACKAGE...: prints the libraries that they need, directly or not, except libpq.
libraries_of() {
	local only_depends=(--important --no-pre-depends) direct

	mapfile -t direct < <(apt-cache "${apt_options[@]}" depends "${only_depends[@]}" "$@" |
		sed -nE 's/^ +Depends: (z?lib.*)/\1/p')
	apt-cache "${apt_options[@]}" depends --recurse "${only_depends[@]}" "${direct[@]}" |
		grep -E '^z?lib' | grep -vx libpq5
}

# use_own_libraries PREFIX
use_own_libraries() {
	local libraries loader file

	libraries=$1/usr/lib/$(cc -print-multiarch)
	loader=$(echo "$libraries"/ld-linux*.so.*)
	while IFS= read -r file; do
		# Only a program has a loader. Its RPATH, unlike a RUNPATH, serves its libraries too.
		patchelf --print-interpreter "$file" &>/dev/null || continue
		patchelf --set-interpreter "$loader" "$file"
		patchelf --force-rpath --set-rpath "$libraries" "$file"
	done < <(find "$1/usr/lib/postgresql" -type f -executable)
}

# unpack_experimental PREFIX MAJOR
unpack_experimental() {
	local prefix=$1 programs=("postgresql-$2" "postgresql-client-$2") libraries package

	have apt-get || die "PostgreSQL $2 comes from Debian's experimental suite, which needs Debian"
	"$root/scripts/setup" experimental
	echo "Unpacking PostgreSQL $2 from Debian's experimental suite, under $prefix" >&2
	rm -rf "$prefix"
	use_experimental_suite "$prefix/apt"

	mapfile -t libraries < <(libraries_of "${programs[@]}" libpq5/experimental)
	(cd "$prefix/apt" && apt-get "${apt_options[@]}" download "${programs[@]}" \
		"postgresql-server-dev-$2" libpq5/experimental "${libraries[@]}" >&2)
	for package in "$prefix"/apt/*.deb; do
		dpkg-deb --extract "$package" "$prefix"
	done
	rm -rf "$prefix/apt"
	use_own_libraries "$prefix"
}
