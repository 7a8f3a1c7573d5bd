/** Takes one stored run to its end in this process, for the command line and for the service. */
package dev.slotrun.relay.internal.run;
