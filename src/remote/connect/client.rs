//! One session on a Spark Connect server. Nothing is ever sent a second time.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use proto::execute_plan_response::ResponseType;
use proto::interrupt_request::{Interrupt, InterruptType};
use proto::plan::OpType;
use proto::relation::RelType;
use proto::spark_connect_service_client::SparkConnectServiceClient as Service;
use spark_connect_proto as proto;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};
use uuid::Uuid;

use super::address::Address;
use super::{Batches, ipc};
use crate::diagnostic::{Code, Diagnostic, Result};

/// How long a server has to answer what takes it no work.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a parting request may hold up the user.
const PARTING: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    address: Address,
    session: Mutex<String>,
    channel: OnceCell<Channel>,
    /// Whether the server has answered, and so has a session to release.
    is_known: AtomicBool,
    /// The interruptions that are on their way.
    interruptions: Mutex<JoinSet<()>>,
}

impl Connection {
    /// Checks the address. The first request connects.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            address: Address::parse(url)?,
            session: Mutex::new(Uuid::new_v4().to_string()),
            channel: OnceCell::new(),
            is_known: AtomicBool::new(false),
            interruptions: Mutex::default(),
        })))
    }

    pub fn is_loopback(&self) -> bool {
        self.0.address.is_loopback()
    }

    /// Sets Spark's settings for this session.
    pub async fn configure(&self, settings: &[(&str, &str)]) -> Result<()> {
        use proto::config_request::{Operation, Set, operation::OpType};
        let pair = |&(key, value): &(&str, &str)| proto::KeyValue {
            key: key.into(),
            value: Some(value.into()),
        };
        let set = Set { pairs: settings.iter().map(pair).collect(), silent: None };
        let request = self.request(proto::ConfigRequest {
            session_id: self.session(),
            user_context: self.user(),
            operation: Some(Operation { op_type: Some(OpType::Set(set)) }),
            ..Default::default()
        });
        let answer = async {
            self.service().await?.config(request).await.map_err(|status| self.failure(&status))
        };
        tokio::time::timeout(PATIENCE, answer)
            .await
            .map_err(|_| self.unreachable("it does not answer"))??;
        self.0.is_known.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Runs a statement once its rows are asked for.
    pub fn sql(&self, sql: &str) -> Batches {
        self.execute(OpType::Root(relation(RelType::Sql(proto::Sql {
            query: sql.into(),
            ..Default::default()
        }))))
    }

    /// Makes a temporary view of these rows. There has to be a batch, be it empty.
    pub async fn upload(&self, view: &str, batches: &[RecordBatch]) -> Result<()> {
        let rows = proto::LocalRelation { data: Some(ipc::encode(batches)?.into()), schema: None };
        let input = Some(relation(RelType::LocalRelation(rows)));
        let view = proto::CreateDataFrameViewCommand {
            input,
            name: view.into(),
            is_global: false,
            replace: true,
        };
        let command_type = Some(proto::command::CommandType::CreateDataframeView(view));
        self.execute(OpType::Command(proto::Command { command_type }))
            .try_for_each(async |_| Ok(()))
            .await
    }

    /// Asks the server to stop whatever this session is running.
    pub async fn interrupt(&self) {
        self.stop(None).await;
    }

    /// Lets the interruptions arrive, and the server forget the session.
    pub async fn close(&self) {
        let mut pending = std::mem::take(&mut *self.0.interruptions.lock());
        while pending.join_next().await.is_some() {}
        if let (true, Ok(mut service)) =
            (self.0.is_known.swap(false, Ordering::Relaxed), self.connected())
        {
            let request = self.request(proto::ReleaseSessionRequest {
                session_id: self.session(),
                user_context: self.user(),
                ..Default::default()
            });
            // A server that misses this lets the session expire.
            _ = tokio::time::timeout(PARTING, service.release_session(request)).await;
        }
        *self.0.session.lock() = Uuid::new_v4().to_string();
    }

    fn execute(&self, plan: OpType) -> Batches {
        let running =
            Running { connection: self.clone(), operation: Some(Uuid::new_v4().to_string()) };
        let request = self.request(proto::ExecutePlanRequest {
            session_id: self.session(),
            user_context: self.user(),
            operation_id: running.operation.clone(),
            plan: Some(proto::Plan { op_type: Some(plan) }),
            client_type: Some(self.0.address.agent.clone()),
            ..Default::default()
        });
        let start = async move {
            let mut running = running;
            let started = running.connection.service().await?.execute_plan(request).await;
            let responses = started.map_err(|status| running.failed(&status))?.into_inner();
            Ok::<_, Diagnostic>(stream::try_unfold(
                (responses, running),
                |(mut responses, mut running)| async move {
                    match responses.message().await.map_err(|status| running.failed(&status))? {
                        Some(response) => Ok(Some((
                            stream::iter(decode(response)?).map(Ok),
                            (responses, running),
                        ))),
                        None => {
                            running.end();
                            Ok::<_, Diagnostic>(None)
                        }
                    }
                },
            ))
        };
        stream::once(start).try_flatten().try_flatten().boxed()
    }

    async fn stop(&self, operation: Option<String>) {
        let Ok(mut service) = self.connected() else { return };
        let request = self.request(proto::InterruptRequest {
            session_id: self.session(),
            user_context: self.user(),
            interrupt_type: if operation.is_some() {
                InterruptType::OperationId
            } else {
                InterruptType::All
            }
            .into(),
            interrupt: operation.map(Interrupt::OperationId),
            ..Default::default()
        });
        // The operation's own answer, or its absence, tells what came of this.
        _ = tokio::time::timeout(PARTING, service.interrupt(request)).await;
    }

    async fn service(&self) -> Result<Service<Channel>> {
        let Address { host, port, tls, .. } = &self.0.address;
        let connect = async {
            let mut endpoint = Endpoint::from_shared(format!(
                "http{}://{host}:{port}",
                if *tls { "s" } else { "" }
            ))?;
            if *tls {
                endpoint = endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?;
            }
            endpoint
                .connect_timeout(PATIENCE)
                .tcp_keepalive(Some(Duration::from_secs(30)))
                .connect()
                .await
        };
        self.0
            .channel
            .get_or_try_init(|| connect)
            .await
            .map_err(|error| self.unreachable(&root_cause(&error)))?;
        self.connected()
    }

    fn connected(&self) -> Result<Service<Channel>> {
        let channel = self.0.channel.get().ok_or_else(|| self.unreachable("not connected"))?;
        Ok(Service::new(channel.clone()).max_decoding_message_size(usize::MAX))
    }

    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.0.address.headers.clone(), Default::default(), message)
    }

    fn session(&self) -> String {
        self.0.session.lock().clone()
    }

    fn user(&self) -> Option<proto::UserContext> {
        Some(proto::UserContext { user_id: self.0.address.user.clone(), ..Default::default() })
    }

    fn unreachable(&self, cause: &str) -> Diagnostic {
        let address @ Address { host, port, .. } = &self.0.address;
        Diagnostic::error(
            Code::Engine,
            format!(
                "no connection to the Spark Connect server at {host}:{port}: {}",
                address.scrub(cause)
            ),
        )
        .help("check that it runs, and the host, port, `use_ssl` and token in `--engine`")
    }

    /// An error of the statement is `Execution`, and one of the way to the server is `Engine`.
    fn failure(&self, status: &Status) -> Diagnostic {
        use tonic::Code::{Cancelled, DeadlineExceeded, Unauthenticated, Unavailable};
        if status.source().is_some() {
            return self.unreachable(&root_cause(status));
        }
        if matches!(status.code(), Cancelled | DeadlineExceeded | Unauthenticated | Unavailable) {
            return self.unreachable(&format!("{:?}: {}", status.code(), status.message()));
        }
        // Spark goes on with the plan, or a stack trace.
        let message =
            status.message().split(";\n").next().and_then(|text| text.split("\n\tat ").next());
        let message = self.0.address.scrub(message.unwrap_or_default().trim());
        let code =
            if message.contains("[DELTA_CONCURRENT") { Code::Conflict } else { Code::Execution };
        Diagnostic::error(code, message)
            .context("the server says")
            .help("`writ compile` prints the SQL that is sent")
    }
}

/// An operation that the server may still be at. Dropping it interrupts it.
struct Running {
    connection: Connection,
    operation: Option<String>,
}

impl Running {
    fn end(&mut self) {
        self.operation = None;
    }

    fn failed(&mut self, status: &Status) -> Diagnostic {
        self.end();
        self.connection.failure(status)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(operation) = self.operation.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let mut pending = self.connection.0.interruptions.lock();
            let connection = self.connection.clone();
            pending.spawn_on(async move { connection.stop(Some(operation)).await }, &runtime);
        }
    }
}

fn relation(kind: RelType) -> proto::Relation {
    proto::Relation { common: Some(proto::RelationCommon::default()), rel_type: Some(kind) }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

fn decode(response: proto::ExecutePlanResponse) -> Result<Vec<RecordBatch>> {
    match response.response_type {
        Some(ResponseType::ArrowBatch(batch)) => ipc::decode(&batch.data),
        _ => Ok(Vec::new()),
    }
}
