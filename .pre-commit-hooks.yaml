- id: ragsnap-diff
  name: ragsnap diff
  description: Holds the recorded fixtures against the baseline, offline.
  entry: ragsnap diff
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
