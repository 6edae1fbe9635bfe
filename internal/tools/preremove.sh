#!/bin/sh
# The deb, the rpm and the apk all run this before cb goes, since a job whose SHELL is missing does
# not run. If a crontab cannot be given back, this fails, and dpkg and rpm keep the package.

# dpkg says what it is doing, and rpm how many versions will be left. apk runs this only on removal.
case $1 in
upgrade | failed-upgrade | deconfigure | [1-9] | [1-9][0-9]) exit 0 ;;
esac
[ ! -x /usr/bin/cb ] || exec /usr/bin/cb setup --undo --yes
