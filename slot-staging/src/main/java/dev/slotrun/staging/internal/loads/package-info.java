/** Keeps copies of loaded trees between commands, and notices any change to one. */
package dev.slotrun.staging.internal.loads;
