# Builds a sandbox's root in the current folder, which is empty, with $1 for its cb.
# It runs in the sandbox's mount namespace, while paths that begin with / are still the machine's.
set -eu
umask 022
mount -t tmpfs -o mode=755 stage "$PWD"
cd "$PWD"
mkdir root changes work
mount -t tmpfs -o mode=755 root root
mkdir root/usr
mount -t overlay -o lowerdir=/usr,upperdir=changes,workdir=work usr root/usr
cd root

ln -s usr/bin usr/sbin usr/lib usr/lib64 .
mkdir dev etc home opt proc run srv sys var
mkdir -m 700 root
mkdir -m 1777 tmp var/tmp var/mail run/lock
mkdir -p var/log var/www var/spool/cron var/lib/dpkg/info var/lib/dpkg/updates
ln -s ../run var/run
: >var/lib/dpkg/status

# Hide the machine's own programs and units, and whatever would make more units.
for folder in usr/local usr/lib/systemd/system usr/lib/systemd/system-*generators; do
	[ ! -d "$folder" ] || mount -t tmpfs -o mode=755 empty "$folder"
done
install -D -m 755 "$1" usr/local/bin/cb

mount -t tmpfs -o mode=755 dev dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mkdir dev/pts
mkdir -m 1777 dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

# Mail stays here, in a file for each message.
rm -f usr/sbin/sendmail
printf '#!/bin/sh\nexec cat >"$(mktemp -p /var/mail)"\n' >usr/sbin/sendmail
chmod 755 usr/sbin/sendmail

# The program crontab is setgid, so its group has the number that it has on the machine.
crontab=$(stat -c %g /usr/bin/crontab)
install -d -m 1730 -g "$crontab" var/spool/cron/crontabs

cd etc
cp -a /etc/alternatives /etc/ld.so.cache .
mkdir -p cron.d cron.hourly cron.daily cron.weekly cron.monthly pam.d security systemd/system
touch environment login.defs security/pam_env.conf
ln -s ../usr/lib/os-release os-release
ln -s ../usr/share/zoneinfo/Etc/UTC localtime
od -An -N16 -tx1 /dev/urandom | tr -d ' ' >machine-id
echo '127.0.0.1 localhost sandbox' >hosts

cat >passwd <<END
root:x:0:0::/root:/bin/sh
www-data:x:33:33::/var/www:/usr/sbin/nologin
nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin
END
printf '%s\n' root:x:0: www-data:x:33: nogroup:x:65534: "crontab:x:$crontab:" >group

# As on Debian, cron gives its jobs /etc/environment. Only root may become another user.
printf '%s required pam_permit.so\n' auth account session >pam.d/cron
echo 'session required pam_env.so' >>pam.d/cron
printf '%s required pam_permit.so\n' account session >pam.d/other
echo 'auth required pam_rootok.so' >>pam.d/other
