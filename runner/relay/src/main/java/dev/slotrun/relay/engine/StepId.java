package dev.slotrun.relay.engine;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A node, or one item of a node's loop. As text it is {@code node} or {@code node[3]}. */
public record StepId(String node, int item) {
    private static final int WHOLE_NODE = -1;
    private static final Pattern ITEM = Pattern.compile("(.+)\\[(0|[1-9][0-9]{0,8})]");

    public static StepId of(String node) {
        return new StepId(node, WHOLE_NODE);
    }

    /** Any text is a step, which a plan may not have. */
    public static StepId parse(String text) {
        Matcher parts = ITEM.matcher(text);
        return parts.matches() ? new StepId(parts.group(1), Integer.parseInt(parts.group(2))) : of(text);
    }

    public boolean isItem() {
        return item != WHOLE_NODE;
    }

    @Override
    public String toString() {
        return isItem() ? node + "[" + item + "]" : node;
    }
}
