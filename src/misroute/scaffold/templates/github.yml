# Replays the recorded answers for every change, and asks the real model every night.
# If your default branch is not `main`, change it everywhere in this file.
name: misroute

on:
  pull_request:
    branches: [main]
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  replay: # needs no key, so it runs for forks too
    if: github.event_name == 'pull_request' || github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # `origin/main...` needs the history, to find the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # misroute is not on PyPI. List it in your requirements file by its git URL or by the
      # path of a wheel, beside whatever your tool sources import.
      - run: pip install -r requirements.txt
      - name: Replay
        run: pytest evals/
      # Against the baseline of main, so that a branch can't accept its own regressions.
      # To let an intended loss through, give the pull request the label `misroute-allow-loss`.
      - name: Compare with main
        if: ${{ !cancelled() && hashFiles('reports/latest.json') != '' }}
        continue-on-error: ${{ contains(github.event.pull_request.labels.*.name, 'misroute-allow-loss') }}
        run: misroute diff origin/main... --fail-on lost --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Write the HTML pages
        if: ${{ !cancelled() && hashFiles('reports/latest.json') != '' }}
        run: |
          misroute report --format html --output reports/report.html
          misroute diff origin/main... --format html --output reports/diff.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: misroute
          path: reports/*.html

  drift: # the same requests, answered by today's model
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - name: Ask the model
        run: pytest evals/ --misroute=live --misroute-gate=off
        env: # one line for each key that your suites use
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - name: Compare with the baseline
        if: ${{ !cancelled() && hashFiles('reports/latest.json') != '' }}
        run: misroute diff --fail-on significant --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Write the HTML page
        if: ${{ !cancelled() && hashFiles('reports/latest.json') != '' }}
        run: misroute diff --format html --output reports/drift.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: misroute-drift
          path: reports/*.html
