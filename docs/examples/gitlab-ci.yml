# Set DART_GATES_RELEASE_URL to the download URL of the release of dart-gates that you use.
default:
  image: dart:stable
  before_script:
    - apt-get update -qq && apt-get install -y -qq tzdata
    - curl -fsSL "$DART_GATES_RELEASE_URL/install.sh" | DART_GATES_INSTALL_DIR=/usr/local/bin sh
    - dart pub get

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

# Needs no manifest.
changed-lines:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  script:
    - dart-gates --batch mutation --diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --format gitlab > survivors.json
  artifacts:
    when: always
    reports:
      codequality: survivors.json

gates:
  script:
    - dart-gates --batch all --selfcheck --no-mutation --format gitlab > quality.json
  artifacts:
    when: always
    reports:
      codequality: quality.json

mutants:
  parallel: 4
  script:
    - dart-gates --batch mutation --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --report "shards/$CI_NODE_INDEX.json"
  artifacts:
    paths: [shards]

survivors:
  needs: [mutants]
  script:
    - dart-gates --batch merge shards/*.json --html mutants.html
    - dart-gates --batch mutation-result --format junit > junit.xml
  artifacts:
    when: always
    paths: [mutants.html]
    reports:
      junit: junit.xml

perf:
  cache:
    key: perf-history
    unprotect: true
    paths: [perf-history.json]
  script:
    - dart run benchmark/main.dart > measurements.txt
    - if [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then RECORD=--record; fi
    - dart-gates --batch perf measurements.txt $RECORD
