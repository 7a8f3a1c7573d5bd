/**
 * The graalpy engine. It has no API of its own: put it on the class path, and ask for {@link dev.slotrun.Engine#GRAALPY}.
 *
 * <p>A step runs on a thread of this JVM, as the JVM's uid. Its context has no access to the host but its {@code Guard},
 * which shows it the files that a slot's mount namespace would hold, and applies the modes that a slot would meet.
 */
package dev.slotrun.graalpy.internal;
