package dev.slotrun.app.tenants;

import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.cli.Terminal;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Text;
import dev.slotrun.tenants.UserSecrets;
import dev.slotrun.upkeep.Site;
import java.io.Console;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code slotrun secret}. */
@Command(description = "Gives users secrets of their own, which their runs get in place of the service's.")
public final class SecretCommand extends Subcommands {
    static final class Whose {
        @Option(names = "--user", paramLabel = "ID", required = true, description = "Whose secrets.")
        private String user;

        @Mixin
        private SiteOptions options;
    }

    @Command(description = "Sets a secret to what stdin holds, less one final newline.")
    void set(
            @Parameters(
                            index = "0",
                            paramLabel = "NAME",
                            description =
                                    "As in selected_secrets, without SECRET_, or a provider's such as OPENAI_API_KEY.")
                    String name,
            @Parameters(index = "1..*", hidden = true) @Nullable List<String> valueInTheOpen,
            @Mixin Whose whose)
            throws IOException {
        if (valueInTheOpen != null || name.contains("=")) {
            throw new IllegalArgumentException(
                    "other accounts can read a command's arguments; give the name alone, and the value on stdin");
        }
        try (Site site = whose.options.open(null)) {
            site.tenants().standing().requireStaying(whose.user);
            boolean isNew = site.tenants().secrets().set(whose.user, name, valueOnStdin());
            SiteOptions.audit(site.tenants(), "secret.set", "user", whose.user, "name", name);
            Terminal.printJson(JsonText.object("name", name, "created", isNew));
        }
    }

    @Command(description = "Lists a user's secrets by name. No value is ever shown.")
    void list(@Mixin Whose whose) throws IOException {
        try (Site site = whose.options.open(null)) {
            Terminal.printJson(TenantRoutes.secretsOf(site, whose.user));
        }
    }

    @Command(description = "Deletes a secret. The user's runs then get the service's, if it has one.")
    void delete(@Parameters(paramLabel = "NAME") String name, @Mixin Whose whose) throws IOException {
        try (Site site = whose.options.open(null)) {
            site.tenants().secrets().delete(whose.user, name);
            SiteOptions.audit(site.tenants(), "secret.delete", "user", whose.user, "name", name);
            Terminal.printJson(JsonText.object("deleted", name));
        }
    }

    @SuppressWarnings("SystemConsoleNull") // Since Java 25 it is null again without a terminal.
    private static String valueOnStdin() throws IOException {
        Console terminal = System.console();
        if (terminal != null && terminal.isTerminal()) {
            return new String(
                    Objects.requireNonNullElse(terminal.readPassword("The value, which is not shown: "), new char[0]));
        }
        // UTF-16, as PowerShell pipes it, is twice as long.
        byte[] typed = System.in.readNBytes(4 * UserSecrets.MAX_BYTES);
        if (typed.length == 4 * UserSecrets.MAX_BYTES) {
            throw UserSecrets.tooLarge();
        }
        return Text.decodeExactly(typed)
                .orElseThrow(() -> new IllegalArgumentException(
                        "the value on stdin is not UTF-8; save it so, or encode it as Base64"))
                .replaceFirst("\\r?\\n\\z", "");
    }
}
