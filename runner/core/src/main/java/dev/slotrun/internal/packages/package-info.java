/**
 * What a step asks to have installed, and the cache that holds it. The service reads the request and writes the cache,
 * and runs nothing that a package brings. Build code runs confined as the step's user, for that user alone. What users
 * share is installed from wheels, in a slot that is the runner's own.
 */
@org.jspecify.annotations.NullMarked
package dev.slotrun.internal.packages;
