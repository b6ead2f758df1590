#!/bin/bash
# Runs the commands that were taken from a page of the manual.
exec bash -ex -o pipefail ./page.sh
