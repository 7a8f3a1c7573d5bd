package example;

import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Runner;
import java.util.List;

/** Runs a user's Python step inside this JVM, with no CPython and no files. */
public final class Embed {
    record Order(String customer, List<Integer> cents) {}

    record Invoice(String customer, int total) {}

    public static void main(String[] arguments) {
        String python = """
                from agentworks_output import get_input, set_output

                order = get_input()
                set_output({"customer": order["customer"].title(), "total": sum(order["cents"])})
                """;
        Order order = new Order("corner shop", List.of(250, 1999));

        try (Runner runner = Runner.builder().build()) {
            Command step = Command.source(python).input(order).engine(Engine.GRAALPY).build();
            Invoice invoice = runner.run(step).requireOutput().as(Invoice.class);
            System.out.println(invoice);
        }
    }
}
