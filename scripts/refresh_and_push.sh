#!/usr/bin/env bash
# usage: refresh_and_push.sh BRANCH ragsnap ci --refresh [FLAG...]
# Where the branch has moved on, the commit is made anew: a recording is true only of the state that it was made in.
set -euo pipefail
branch=$1
shift

fail() {
  echo "${GITHUB_ACTIONS:+::error::}$*"
  exit 2
}

[ -n "$branch" ] || fail "A refresh needs a branch to push to, and this job has none checked out."
for _ in 1 2 3; do
  start=$(git rev-parse HEAD)
  "$@"
  [ "$(git rev-parse HEAD)" != "$start" ] || exit 0
  git push --quiet origin "HEAD:refs/heads/$branch" && exit 0
  git fetch --quiet --no-tags origin "refs/heads/$branch" || fail "The push failed, and $branch cannot be fetched."
  if [ "$(git rev-parse FETCH_HEAD)" = "$start" ]; then
    [ -z "${GITLAB_CI:-}" ] || fail "The push was refused. Under Settings > CI/CD > Job token permissions, allow" \
      "Git push requests. Whoever started the pipeline must be allowed to push to $branch."
    fail "The push was refused. The job needs 'contents: write'. For a protected branch, give actions/checkout" \
      "a deploy key or an app's token that may bypass the protection."
  fi
  git reset --quiet --keep FETCH_HEAD
done
echo "${GITHUB_ACTIONS:+::warning::}$branch keeps moving, so the refresh is left to its next job."
