# shellcheck shell=bash
# Programs from conda-forge, in a cache that all checkouts share. BF_CACHE moves it.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Root's servers run as another user, who cannot read root's home.
if is_root; then
	cache=${BF_CACHE:-/var/cache/bloomfilter}
else
	cache=${BF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/bloomfilter}
fi

# Holds the cache until the script exits.
lock_cache() {
	umask 022
	mkdir -p "$cache"
	exec 8>"$cache/lock"
	flock 8
}

conda_client() {
	command -v micromamba || command -v mamba || command -v conda
}

# conda_create PREFIX PACKAGE...
conda_create() {
	local client

	client=$(conda_client) ||
		die "${*:2} comes from conda-forge; please install micromamba, mamba or conda"
	echo "Installing from conda-forge, under $cache: ${*:2}" >&2
	rm -rf "$1"
	"$client" create --quiet --yes --override-channels -c conda-forge -p "$@" >&2
}

# conda_environment NAME PACKAGE...: prints the path of an environment that has these packages.
conda_environment() (
	local prefix

	# Checkouts share the cache, and their lists of packages may differ.
	prefix=$cache/$1-$(cksum <<<"${*:2}" | cut -d' ' -f1)
	lock_cache
	if [[ ! -f $prefix/complete ]]; then
		conda_create "$prefix" "${@:2}" || exit
		touch "$prefix/complete"
	fi
	echo "$prefix"
)

# Prints the path of a Python that has mypy, and current versions of the package's libraries.
current_python() {
	local prefix

	prefix=$(conda_environment python python=3.12 pip setuptools mypy=1 mmh3=5 psycopg=3 \
		alembic=1 sqlalchemy=2 django=6 scrapy=2) && echo "$prefix/bin/python"
}

# mmh3_for PYTHON: prints a directory that holds mmh3 for that Python. Debian 12 has no mmh3.
mmh3_for() {
	local prefix version

	version=$("$1" -c 'import sysconfig; print(sysconfig.get_python_version())')
	prefix=$(conda_environment mmh3 "python=$version" mmh3) &&
		echo "$prefix/lib/python$version/site-packages"
}
