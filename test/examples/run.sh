#!/usr/bin/env bash
# Runs the examples and the tutorial, type-checks the docs' code, executes the notebooks and opens the report in a browser.
# Arguments go to jest. What is missing is installed, unless one of these names it:
#   LAKESKIP_CHROMIUM      a Chromium or Chrome executable
#   LAKESKIP_NOTEBOOK_ENV  a conda environment with deno, nbconvert, jupyter_client and ipython
set -euo pipefail
cd "$(dirname "$0")/../.."

TSLAB_VERSION=1.0.22

if [[ -z ${LAKESKIP_CHROMIUM:-} ]]; then
  if ! command -v chromium >/dev/null; then
    if ((EUID != 0)); then
      echo 'Install chromium, or set LAKESKIP_CHROMIUM to a browser.' >&2
      exit 1
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core
  fi
  LAKESKIP_CHROMIUM=$(command -v chromium)
fi

if [[ -z ${LAKESKIP_NOTEBOOK_ENV:-} ]]; then
  LAKESKIP_NOTEBOOK_ENV=$PWD/.cache/notebook-env
  if [[ ! -x $LAKESKIP_NOTEBOOK_ENV/bin/jupyter-nbconvert ]]; then
    if ! command -v micromamba >/dev/null; then
      echo 'Install micromamba, or set LAKESKIP_NOTEBOOK_ENV to an environment with deno and nbconvert.' >&2
      exit 1
    fi
    micromamba create --quiet --yes --prefix "$LAKESKIP_NOTEBOOK_ENV" --channel conda-forge \
      deno nbconvert jupyter_client ipython
  fi
fi

# tslab is kept apart, because it brings an old TypeScript whose `tsc` would replace the project's.
LAKESKIP_TSLAB=$PWD/.cache/tslab/node_modules/tslab/bin/tslab
[[ -f $LAKESKIP_TSLAB ]] || npm install --prefix .cache/tslab --ignore-scripts --no-audit --no-fund "tslab@$TSLAB_VERSION"

export LAKESKIP_CHROMIUM LAKESKIP_NOTEBOOK_ENV LAKESKIP_TSLAB
LAKESKIP_SUITE=examples exec npx jest --runInBand --roots test/examples "$@"
