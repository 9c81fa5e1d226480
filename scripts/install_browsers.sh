#!/bin/sh
# The report is tested in real browsers, which only the system's package manager provides.
set -eu
packages="chromium chromium-driver firefox-esr"

if { command -v chromium && command -v chromedriver && command -v firefox-esr; } >/dev/null; then
  exit 0
elif [ "$(id -u)" = 0 ] && [ -e /etc/debian_version ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
else
  echo "The report's browser tests need these system packages: $packages" >&2
fi
