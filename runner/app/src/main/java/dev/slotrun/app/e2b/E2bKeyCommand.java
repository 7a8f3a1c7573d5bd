package dev.slotrun.app.e2b;

import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.e2b.ApiKeys;
import dev.slotrun.tenants.Key;
import dev.slotrun.tenants.Keys;
import dev.slotrun.tenants.Tenants;
import dev.slotrun.upkeep.StateOwner;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code slotrun e2b-key}. */
@Command(description = "Makes and revokes keys that work on the E2B port alone. A running service follows at once.")
public final class E2bKeyCommand extends Subcommands {
    @Command(description = "Prints a new key for an owner. It replaces the owner's old one.")
    void create(@Parameters(paramLabel = "OWNER") String owner, @Mixin CommonOptions common) throws IOException {
        Tenants tenants = open(common);
        Keys.Made made = ApiKeys.open(common.stateDir(), tenants.keys()).create(owner);
        SiteOptions.audit(
                tenants, "key.create", "user", owner, "key_id", made.key().id());
        System.out.println(made.text());
    }

    @Command(description = "Lists the owners who have a key.")
    void list(@Mixin CommonOptions common) throws IOException {
        ApiKeys.open(common.stateDir(), open(common).keys()).owners().forEach(System.out::println);
    }

    @Command(description = "Revokes an owner's key. The owner's sandboxes, snapshots and volumes stay.")
    void revoke(@Parameters(paramLabel = "OWNER") String owner, @Mixin CommonOptions common) throws IOException {
        Tenants tenants = open(common);
        for (Key key : ApiKeys.open(common.stateDir(), tenants.keys()).revoke(owner)) {
            SiteOptions.audit(tenants, "key.revoke", "user", owner, "key_id", key.id());
        }
    }

    private static Tenants open(CommonOptions common) throws IOException {
        StateOwner.become(common.stateDir());
        return Tenants.inStateFolder(common.stateDir(), System.getenv());
    }
}
