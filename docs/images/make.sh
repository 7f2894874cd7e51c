#!/bin/sh
# Draw the manual's pictures, in a scratch folder that has the sotu.csv of docs/corpus-studies.md.
# This needs chromium and pdftoppm. network.svg is not generated.
set -eu
images=$(dirname "$0")

screenshot() {
    chromium --headless --no-sandbox --hide-scrollbars --window-size="$2" --screenshot="$images/$3" "$1"
}

wicexp senses energy sotu.csv --by year --bin 25
cp senses-energy.png "$images/senses.png"

wicexp change sotu.csv --by year --bin 25 --words energy power union year
pdftoppm -r 100 -png -singlefile change/figures/energy.pdf "$images/timeline"

wicexp train data=sample run_dir=runs/demo
wicexp sweep model_dir=runs/demo run_dir=runs/study
screenshot runs/study/report.html 1100,1020 report.png

wicexp evaluate -m model_dir=runs/demo,hf:sentence-transformers/all-MiniLM-L6-v2,ready 'task=[usim,raw_c]' \
    run_dir=runs/board
cp runs/board/report/leaderboard.png "$images/leaderboard.png"
