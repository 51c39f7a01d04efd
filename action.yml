name: ragsnap
description: Holds a pull request's retrieval against its base, or keeps the main branch's suite up to date.
inputs:
  suite:
    description: The suite's folder.
    default: "."
  refresh:
    description: "true: record, and if the gate passes, commit the suite and push it."
    default: "false"
runs:
  using: composite
  steps:
    # An environment of its own, which sees the team's packages and changes none. The pins hold for all the rest.
    - name: Install ragsnap
      id: install
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/ragsnap.XXXXXX")
        python3 -m venv "$venv"
        python3 - "$GITHUB_ACTION_PATH/requirements/live.txt" "$venv" <<'PYTHON'
        import importlib.metadata, os, pathlib, site, sys
        if sys.version_info < (3, 11):
            sys.exit("ragsnap needs Python 3.11 or newer. Add actions/setup-python before this step.")
        pins, venv = map(pathlib.Path, sys.argv[1:])
        folders = filter(os.path.isdir, [site.getusersitepackages(), *site.getsitepackages()])
        behind = "".join(f"import site; site.addsitedir({folder!r})\n" for folder in folders)
        (next(venv.glob("lib/*/site-packages")) / "team.pth").write_text(behind)
        lines = [line for line in pins.read_text().splitlines() if "==" in line]
        absent = [line for line in lines if not any(importlib.metadata.distributions(name=line.split("==")[0]))]
        (venv / "pins.txt").write_text("\n".join(absent))
        PYTHON
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
          --constraint "$venv/pins.txt" "$GITHUB_ACTION_PATH[live]"
        echo "ragsnap=$venv/bin/ragsnap" >> "$GITHUB_OUTPUT"
        echo "name=ragsnap$(printf -- '-%s' "${SUITE#.}" | tr -cs 'A-Za-z0-9_' - | sed 's/-$//')" >> "$GITHUB_OUTPUT"
    - name: Keep the model and the vectors
      uses: actions/cache@v4
      with:
        path: |
          ~/.cache/ragsnap
          ~/.cache/huggingface
        key: ${{ steps.install.outputs.name }}/${{ hashFiles(format('{0}/fixtures/snapshot.lock', inputs.suite)) }}
        restore-keys: ${{ steps.install.outputs.name }}/
    - name: Judge the change
      if: inputs.refresh != 'true'
      shell: bash
      env:
        RAGSNAP: ${{ steps.install.outputs.ragsnap }}
        SUITE: ${{ inputs.suite }}
        GITHUB_TOKEN: ${{ env.GITHUB_TOKEN || github.token }}
      run: |
        "$RAGSNAP" ci --suite="$SUITE"
    # Where the branch has moved on, the commit is made anew: a recording is true only of the state that it was made in.
    - name: Refresh and push
      if: inputs.refresh == 'true'
      shell: bash
      env:
        RAGSNAP: ${{ steps.install.outputs.ragsnap }}
        SUITE: ${{ inputs.suite }}
      run: |
        branch=$(git branch --show-current)
        [ -n "$branch" ] || { echo "::error::A refresh needs a branch checked out, to push to."; exit 2; }
        for _ in 1 2 3; do
          start=$(git rev-parse HEAD)
          "$RAGSNAP" ci --refresh --suite="$SUITE"
          [ "$(git rev-parse HEAD)" != "$start" ] || exit 0
          git push --quiet origin "HEAD:refs/heads/$branch" && exit 0
          git fetch --quiet --no-tags origin "refs/heads/$branch"
          if [ "$(git rev-parse FETCH_HEAD)" = "$start" ]; then
            echo "::error::The push was refused. The job needs 'contents: write'. For a protected branch, give" \
              "actions/checkout a deploy key or an app's token that may bypass the protection."
            exit 2
          fi
          git reset --quiet --keep FETCH_HEAD
        done
        echo "::warning::The branch keeps moving, so the refresh is left to its next job."
    - name: Upload the page
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.install.outputs.name }}
        path: |
          ${{ inputs.suite }}/reports/report.html
          ${{ inputs.suite }}/reports/junit.xml
          ${{ inputs.suite }}/reports/diff.*
        overwrite: true
