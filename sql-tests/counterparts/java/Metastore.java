import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStoreClient;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.SerDeInfo;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;

/** What Hive's own client sees and does. A request's `warehouse` is the metastore's URI. */
final class Metastore {
    private static final Map<String, String> INPUT_FORMATS =
            Map.of(
                    "parquet", "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
                    "orc", "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
                    "text", "org.apache.hadoop.mapred.TextInputFormat");

    static Object run(Bridge.Request request) throws Exception {
        var conf = new HiveConf();
        conf.set("hive.metastore.uris", request.warehouse);
        var client = new HiveMetaStoreClient(conf);
        String[] name = request.table.split("\\.");
        try {
            return request.action.equals("metastore-create")
                    ? create(client, name[0], name[1], request)
                    : describe(client, name[0], name[1]);
        } finally {
            client.close();
        }
    }

    private static Object describe(HiveMetaStoreClient client, String database, String name)
            throws Exception {
        Table table = client.getTable(database, name);
        StorageDescriptor storage = table.getSd();
        var partitions = new TreeMap<String, String>();
        for (Partition partition : client.listPartitions(database, name, (short) -1)) {
            partitions.put(String.join(",", partition.getValues()), partition.getSd().getLocation());
        }
        return Map.of(
                "type", table.getTableType(),
                "parameters", table.getParameters(),
                "location", storage.getLocation(),
                "input", storage.getInputFormat(),
                "output", storage.getOutputFormat(),
                "serde", storage.getSerdeInfo().getSerializationLib(),
                "columns", storage.getCols().stream().map(c -> c.getName() + " " + c.getType()).toList(),
                "partitions", partitions);
    }

    /** A plain external table. Each of `rows` is a value of the partition key `yr`, and its folder. */
    private static Object create(
            HiveMetaStoreClient client, String database, String name, Bridge.Request request)
            throws Exception {
        var parameters = new HashMap<>(request.options);
        parameters.put("EXTERNAL", "TRUE");
        var storage = new StorageDescriptor();
        storage.setLocation(parameters.remove("location"));
        storage.setInputFormat(INPUT_FORMATS.get(request.value));
        storage.setSerdeInfo(new SerDeInfo(null, null, new HashMap<>()));
        for (String column : request.columns) {
            storage.addToCols(new FieldSchema(column.split(" ")[0], column.split(" ")[1], null));
        }
        var keys = new ArrayList<FieldSchema>();
        if (!request.rows.isEmpty()) {
            keys.add(new FieldSchema("yr", "int", null));
        }
        // A transactional table must be managed, bucketed and ORC.
        if (parameters.containsKey("transactional")) {
            storage.setOutputFormat("org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat");
            storage.setBucketCols(List.of("id"));
            parameters.remove("EXTERNAL");
        }
        String type = parameters.containsKey("EXTERNAL") ? "EXTERNAL_TABLE" : "MANAGED_TABLE";
        client.createTable(
                new Table(name, database, "hive", 0, 0, 0, storage, keys, parameters, null, null, type));
        for (List<String> row : request.rows) {
            var own = new StorageDescriptor(storage);
            own.setLocation(row.get(1));
            client.add_partition(
                    new Partition(List.of(row.get(0)), database, name, 0, 0, own, new HashMap<>()));
        }
        return true;
    }
}
