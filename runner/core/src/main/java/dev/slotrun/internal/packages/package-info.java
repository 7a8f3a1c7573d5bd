/**
 * What a step asks to have installed, and the cache that holds it. The service reads the request and writes the cache;
 * only the installer, which is confined as the step's user, runs anything that a package brings.
 */
@org.jspecify.annotations.NullMarked
package dev.slotrun.internal.packages;
