/** The routes that reach into a sandbox or a volume, with its token. An agent does their work. */
package dev.slotrun.e2b.internal.traffic;
