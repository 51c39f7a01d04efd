name: ragsnap
description: Holds a pull request's retrieval against its base, or keeps the main branch's suite up to date.
inputs:
  suite:
    description: The suite's folder.
    default: "."
  refresh:
    description: "true: record, and if the gate passes, commit the suite and push it. A merge queue is only judged."
    default: "false"
  allow-blocked:
    description: "true: where a pull request's job cannot reach the source, judge the committed fixtures if they are fresh."
    default: "false"
  set:
    description: Settings for this job, one key=value a line.
    default: ""
runs:
  using: composite
  steps:
    - name: Install ragsnap
      id: install
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/ragsnap.XXXXXX")
        python3 "$GITHUB_ACTION_PATH/requirements/install.py" "$venv"
        caches=${XDG_CACHE_HOME:-$HOME/.cache}
        {
          echo "ragsnap=$venv/bin/ragsnap"
          echo "name=ragsnap$(printf -- '-%s' "${SUITE#.}" | tr -cs 'A-Za-z0-9_' - | sed 's/-$//')"
          echo "vectors=${RAGSNAP_CACHE_DIR:-$caches/ragsnap}"
          echo "hub=${HF_HUB_CACHE:-${HF_HOME:-$caches/huggingface}/hub}"
        } >> "$GITHUB_OUTPUT"
    # Only the models' own folders: a token can lie beside them, and a fork's pull request can read these caches.
    - name: Restore the models
      id: restored
      uses: actions/cache/restore@v5
      with:
        path: |
          ${{ steps.install.outputs.hub }}/models--*
          ${{ steps.install.outputs.hub }}/blobs
        key: ${{ steps.install.outputs.name }}/models/
        restore-keys: ${{ steps.install.outputs.name }}/models/
    - name: Restore the vectors
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.install.outputs.vectors }}
        key: ${{ steps.install.outputs.name }}/vectors/
        restore-keys: ${{ steps.install.outputs.name }}/vectors/
    - name: Judge the change, or refresh and push
      shell: bash
      env:
        RAGSNAP: ${{ steps.install.outputs.ragsnap }}
        RAGSNAP_CACHE_DIR: ${{ steps.install.outputs.vectors }}
        GITHUB_TOKEN: ${{ env.GITHUB_TOKEN || github.token }}
        SUITE: ${{ inputs.suite }}
        REFRESH: ${{ inputs.refresh }}
        ALLOW_BLOCKED: ${{ inputs.allow-blocked }}
        SETTINGS: ${{ inputs.set }}
      run: |
        job=("$RAGSNAP" ci --suite="$SUITE")
        while read -r line; do
          [ -z "$line" ] || job+=(--set="$line")
        done <<< "${SETTINGS//$'\r'/}"
        # A merge queue sends merge_group, and also a push to a branch of its own.
        if [[ $GITHUB_EVENT_NAME == merge_group || $GITHUB_REF == refs/heads/gh-readonly-queue/* ]]; then
          REFRESH=false
        fi
        if [[ $REFRESH == [Tt]rue ]]; then
          bash "$GITHUB_ACTION_PATH/scripts/refresh_and_push.sh" "$(git branch --show-current)" "${job[@]}" --refresh
        elif [[ $ALLOW_BLOCKED == [Tt]rue ]]; then
          "${job[@]}" --allow-blocked
        else
          "${job[@]}"
        fi
    # The rest is for a red job too. A cache never changes, so new content needs a new key.
    - name: Name the caches
      id: keys
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        HUB: ${{ steps.install.outputs.hub }}
        VECTORS: ${{ steps.install.outputs.vectors }}
        NAME: ${{ steps.install.outputs.name }}
      run: |
        files=$(find "$HUB"/models--*/snapshots ! -type d 2>/dev/null | sort) || true
        [ -z "$files" ] || echo "models=$NAME/models/$(cksum <<< "$files" | tr ' ' -)" >> "$GITHUB_OUTPUT"
        [ ! -d "$VECTORS" ] || echo "vectors=$NAME/vectors/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"
    - name: Save the models
      if: ${{ !cancelled() && steps.keys.outputs.models && steps.keys.outputs.models != steps.restored.outputs.cache-matched-key }}
      uses: actions/cache/save@v5
      with:
        path: |
          ${{ steps.install.outputs.hub }}/models--*
          ${{ steps.install.outputs.hub }}/blobs
        key: ${{ steps.keys.outputs.models }}
    - name: Save the vectors
      if: ${{ !cancelled() && steps.keys.outputs.vectors }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.install.outputs.vectors }}
        key: ${{ steps.keys.outputs.vectors }}
    # Enterprise Server, whose API is below /api/v3, lacks this action.
    - name: Upload the page
      if: ${{ !cancelled() && steps.install.outcome == 'success' && !endsWith(github.api_url, '/api/v3') }}
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.install.outputs.name }}
        path: |
          ${{ inputs.suite }}/reports/report.html
          ${{ inputs.suite }}/reports/junit.xml
          ${{ inputs.suite }}/reports/diff.*
        overwrite: true
