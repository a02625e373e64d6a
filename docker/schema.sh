#!/bin/sh
# Creates Temporal's two databases, or upgrades them to this release's schema.
# The SQL_* variables give the connection to PostgreSQL.
set -eu

prepare() {
  temporal-sql-tool --database "$1" create-database
  temporal-sql-tool --database "$1" setup-schema --version 0.0
  temporal-sql-tool --database "$1" update-schema --schema-name "postgresql/v12/$2"
}

prepare temporal temporal
prepare temporal_visibility visibility
