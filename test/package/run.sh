#!/usr/bin/env bash
# Installs the package into empty projects, from a tarball and from a git URL, and uses it as a user would.
# Arguments name other Node executables to try it on.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
driver="@duckdb/node-api@$(node -p "require('$root/package.json').devDependencies['@duckdb/node-api']")"

# A repository with the work tree as it is now, so that changes are tested before they are committed.
mkdir "$work/repo"
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --ignore-failed-read -T - -cf - | tar -C "$work/repo" -xf -
git -C "$work/repo" init --quiet
git -C "$work/repo" add --all
git -C "$work/repo" -c user.name=test -c user.email=test@localhost commit --quiet --message 'Snapshot'

# Usage: check NAME NPM_INSTALL_ARGUMENTS...
check() {
  echo "== installing from $1"
  local project="$work/$1"
  shift
  mkdir "$project"
  cp "$root"/test/package/use-api.mjs "$root"/test/package/use-types.mts "$project"
  (
    cd "$project"
    echo '{ "private": true }' >package.json
    npm install --no-audit --no-fund --loglevel=error "$driver" "$@"
    node use-api.mjs
    node "$root/test/package/check-links.mjs" node_modules/lakeskip

    lakeskip=node_modules/.bin/lakeskip
    sql="SELECT sum(id) AS total FROM 'lake/*.parquet' WHERE name = 'n43'"
    $lakeskip index 'lake/*.parquet' --columns name
    diff <($lakeskip query --format csv "$sql") - <<<$'total\n43'
    diff <($lakeskip files --strategy tightest "$sql" | xargs -n1 basename) - <<<f3.parquet

    "$root/node_modules/.bin/tsc" --noEmit --strict --module nodenext --target es2023 \
      --typeRoots "$root/node_modules/@types" --types node use-types.mts
  )
}

# Packing runs `prepare`, which builds with the development dependencies; they are not part of the commit.
ln -s "$root/node_modules" "$work/repo/node_modules"
(cd "$work/repo" && npm pack --loglevel=error --pack-destination "$work" >/dev/null)

# With no install scripts the native bitmaps are not compiled, so this runs on the WebAssembly ones.
check tarball --ignore-scripts "$work"/lakeskip-*.tgz
check git "git+file://$work/repo"
echo '== requiring and bundling it'
(cd "$work/git" && node "$root/test/package/forms.mjs" "$@")
echo 'The package works from a tarball and from a git URL, as it is and in bundles.'
