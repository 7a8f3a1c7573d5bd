/** A command as data, the checks that need no host, and the report of its end. */
package dev.slotrun.internal.command;
