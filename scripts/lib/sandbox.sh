# shellcheck shell=bash
# A temporary copy of a PostgreSQL installation, with the extension installed into it.
#
# The server finds its libraries and extensions relative to its own executable. So a tree
# with a copy of that, and links to everything else, leaves the real installation alone.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# PostgreSQL refuses to run as root, so root's servers belong to nobody.
as_server_user=(env)
if is_root; then
	as_server_user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi

# link_entries DIRECTORY: mirrors it in the sandbox, without any installed copy of the extension.
link_entries() {
	local entry entries=()

	mkdir -p "$sandbox/install$1"
	for entry in "$1"/*; do
		[[ ${entry##*/} == bloomfilter* || -e $sandbox/install$entry ]] || entries+=("$entry")
	done
	[[ ${#entries[@]} -eq 0 ]] || ln -s "${entries[@]}" "$sandbox/install$1"
}

mirror_installation() {
	local bindir sharedir

	bindir=$("$PG_CONFIG" --bindir)
	sharedir=$("$PG_CONFIG" --sharedir)
	[[ -x $bindir/postgres ]] || die "no server in $bindir; run scripts/setup server"

	export BF_BINDIR=$sandbox/install$bindir
	mkdir -p "$BF_BINDIR"
	cp "$bindir"/{postgres,initdb,pg_ctl,pg_config} "$BF_BINDIR"
	link_entries "$bindir"
	link_entries "$sharedir/extension"
	link_entries "$sharedir"
	link_entries "$("$PG_CONFIG" --pkglibdir)"
	# Programs may look for their shared libraries in ../lib.
	link_entries "${bindir%/*}/lib"

	[[ $("$BF_BINDIR/pg_config" --sharedir) -ef $sandbox/install$sharedir ]] ||
		die "the server in $bindir cannot run from a copy; use one from scripts/pg-config-for"
}

install_extension() {
	local build recipe

	build=$(build_dir)
	recipe="$("$PG_CONFIG" --bindir --version) ${COPT-}"
	mkdir -p "$build"
	(
		if have flock; then flock 9; fi
		if [[ $(cat "$build/recipe" 2>/dev/null) != "$recipe" ]]; then
			# PGXS would not remake missing objects while the library is newer than the sources.
			rm -rf "$build/src" "$build"/bloomfilter.*
			echo "$recipe" >"$build/recipe"
		fi
		MAKEFLAGS='' make -s -j"$jobs" -C "$build" -f ../../Makefile \
			install DESTDIR="$sandbox/install" >&2
	) 9>"$build/lock"
}

close_sandbox() {
	local pid_file

	while IFS= read -r pid_file; do
		(cd / && "${as_server_user[@]}" "$BF_BINDIR/pg_ctl" stop -s -m immediate -D "${pid_file%/*}") ||
			true
	done < <(find "$sandbox/scratch" -name postmaster.pid)
	rm -rf "$sandbox"
}

# Sets BF_BINDIR, the private programs, and BF_SCRATCH, a directory that the server's user owns.
# When the script exits, every server under BF_SCRATCH is stopped and all is removed.
open_sandbox() {
	local variable

	# Nothing may lead a client to one of the user's own servers.
	for variable in "${!PG@}"; do
		[[ $variable == PG_* || $variable == PGOPTIONS ]] || unset "$variable"
	done

	umask 022
	sandbox=$(mktemp -d "${TMPDIR:-/tmp}/bloomfilter.XXXXXX")
	export BF_SCRATCH=$sandbox/scratch
	mkdir -m 700 "$BF_SCRATCH"
	trap close_sandbox EXIT
	if is_root; then
		chmod 755 "$sandbox"
		chown nobody: "$BF_SCRATCH"
		"${as_server_user[@]}" test -w "$BF_SCRATCH" ||
			die "the user nobody cannot reach $sandbox; set TMPDIR to a public directory"
	fi

	mirror_installation
	install_extension
	PATH=$BF_BINDIR:$PATH
}
