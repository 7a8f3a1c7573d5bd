/** The one way to open and migrate SQLite. Shared between Slotrun's own modules; not part of the public API. */
package dev.slotrun.database;
