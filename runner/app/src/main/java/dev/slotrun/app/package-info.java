/** The command line and the HTTP routes: wiring, and no rules. Nothing in this module is a Java API. */
package dev.slotrun.app;
