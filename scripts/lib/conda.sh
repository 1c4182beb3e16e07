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
