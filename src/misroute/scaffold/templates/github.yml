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
      - run: pip install -r requirements.txt
      - name: Replay
        run: pytest evals/
      # Against the baseline of main, so that a branch can't accept its own regressions.
      # To let an intended loss through, give the pull request the label `misroute-allow-loss`.
      - name: Compare with main
        if: ${{ !cancelled() && hashFiles('reports/latest.json') != '' }}
        continue-on-error: ${{ contains(github.event.pull_request.labels.*.name, 'misroute-allow-loss') }}
        shell: bash # with pipefail
        run: misroute diff origin/main... --fail-on lost --format markdown | tee reports/diff.md >> "$GITHUB_STEP_SUMMARY"
      - name: Write the HTML pages
        if: ${{ !cancelled() && hashFiles('reports/latest.json') != '' }}
        run: |
          misroute report --format html --output reports/report.html
          misroute diff origin/main... --format html --output reports/diff.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: misroute
          path: |
            reports/*.html
            reports/diff.md

  comment: # a job apart, so that the branch's code never runs with a token that can write
    needs: replay
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    concurrency: misroute-comment-${{ github.event.pull_request.number }}
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        continue-on-error: true # there is none if the replay could not start
        with:
          name: misroute
      - name: Keep one comment up to date
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
        run: |
          [ -s diff.md ] || echo "misroute could not compare this commit." > diff.md
          printf '<!-- misroute -->\n%s\n\nThe log and the HTML pages: %s\n' "$(cat diff.md)" "$RUN" > comment.md
          ours='.[] | select(.user.type == "Bot" and (.body | startswith("<!-- misroute -->"))) | .id'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field body=@comment.md
          else
            gh api --silent --method POST "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi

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
