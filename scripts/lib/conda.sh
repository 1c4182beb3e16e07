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

# Prints the path of a Python that has mypy, and current versions of the examples' libraries.
examples_python() (
	local prefix=$cache/examples

	lock_cache
	if [[ ! -f $prefix/complete ]]; then
		conda_create "$prefix" python=3.12 alembic=1 django=6 mmh3=5 mypy=1 psycopg=3 scrapy=2 \
			sqlalchemy=2 || exit
		touch "$prefix/complete"
	fi
	echo "$prefix/bin/python"
)
