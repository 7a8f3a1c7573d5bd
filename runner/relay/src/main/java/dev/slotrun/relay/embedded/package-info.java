/**
 * The default driver behind the runs API: runs go on in this process, on virtual threads, and are kept in SQLite.
 * Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.relay.embedded;
