/** The connection to Temporal, and the watch on it and on the store. */
package dev.slotrun.temporal.internal;
