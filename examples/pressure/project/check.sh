#!/bin/sh
set -e
. ./src/sums.sh
. ./src/billing.sh
[ "$(add 2 3)" = 5 ]
[ "$(charge 2)" = 200 ]
echo "2 checks passed"
