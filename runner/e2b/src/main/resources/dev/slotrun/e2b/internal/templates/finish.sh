#!/bin/sh
# At E2B anyone may install into these. Only folders are opened, since changing a file's mode would copy it into the layer.
set -eu
mkdir -p /usr/local /code
chmod 777 /usr/local /code
find /usr/local /code -type d ! -perm -777 ! -user user -exec chmod 777 {} +
