import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Hive's metastore on a port and a folder. Its own `main` listens on every interface, so this serves
 * the same handler on loopback.
 */
public final class HiveServer {
    public static void main(String[] arguments) throws Exception {
        var conf = new HiveConf();
        conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
        conf.set("hive.metastore.warehouse.dir", "file:" + arguments[1] + "/warehouse");
        conf.set("hive.metastore.schema.verification", "false");
        conf.set("datanucleus.schema.autoCreateAll", "true");
        // As Paimon asks: Hive's check matches columns by position, and Paimon by id.
        conf.set("hive.metastore.disallow.incompatible.col.type.changes", "false");
        // The tables of locks, which are not made on demand.
        TxnDbUtil.prepDb(conf);
        var handler = HiveMetaStore.newRetryingHMSHandler("metastore", conf, false);
        int port = Integer.parseInt(arguments[0]);
        var socket = new TServerSocket(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
        var server =
                new TThreadPoolServer.Args(socket)
                        .processor(new TUGIBasedProcessor<>(handler))
                        .transportFactory(new TUGIContainingTransport.Factory())
                        .protocolFactory(new TBinaryProtocol.Factory());
        new TThreadPoolServer(server).serve();
    }
}
