/**
 * What Slotrun's other modules need of {@code core} beyond its API: how an engine plugs in, how files are staged, and the
 * way to the launcher. It may change in any release.
 */
package dev.slotrun.spi;
