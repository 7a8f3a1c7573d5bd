package dev.slotrun.guidance;

import java.util.List;

/** What the builder's guidance says of one Relay: its nodes, or the problems that keep them from being read. */
public record Outline(String label, List<Entry> nodes, List<String> problems) {

    /** One node, with a sentence for each thing that a builder should know of it. */
    public record Entry(String id, String kind, String title, List<String> facts) {}
}
