# Process 1 of a sandbox with systemd. It writes the few units that a timer or a service
# takes for granted, and then becomes systemd.
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared / # among the sandbox's own namespaces; a service gets its credentials that way
: >/dev/console
ln -s /run/systemd/journal/dev-log /dev/log

cat >/etc/systemd/journald.conf <<END
[Journal]
Storage=volatile
RateLimitBurst=0
# The kernel's log and its audit records are the machine's.
ReadKMsg=no
Audit=no
END

cd /usr/lib/systemd/system
target() { printf '[Unit]\nDefaultDependencies=no\nWants=%s\nAfter=%s\n' "$2" "$2" >"$1.target"; }
target shutdown ''
target sockets ''
target timers ''
target sysinit systemd-journald.service
target basic 'sysinit.target sockets.target'
target multi-user 'basic.target timers.target'
ln -s multi-user.target default.target

cat >systemd-journald.socket <<END
[Unit]
DefaultDependencies=no
[Socket]
ListenStream=/run/systemd/journal/stdout
ListenDatagram=/run/systemd/journal/socket
PassCredentials=yes
END
cat >systemd-journald.service <<END
[Unit]
DefaultDependencies=no
Requires=systemd-journald.socket
After=systemd-journald.socket
[Service]
Type=notify
ExecStart=/usr/lib/systemd/systemd-journald
StandardOutput=null
FileDescriptorStoreMax=4096
END

cd /
exec /usr/lib/systemd/systemd
