//! The functions that take a node of any type in one struct. The struct also hands out graphs and addresses.

use super::GRAPHS;
use crate::layer::Table;
use crate::model::{Checked, Cx};
use offtrace_api::{Handle, cuda, cuda::id};
use offtrace_api_cuda::arguments::{any_node, conditional_bodies};

pub fn register(table: &mut Table) {
    table.on_functions(&[id::cuGraphAddNode, id::cuGraphAddNode_v2, id::cuGraphAddNode_v3], add);
    table.on_function(id::cuGraphNodeGetParams, get);
}

fn add(cx: &Cx) -> Checked {
    let graph = Handle(cx.call.subject().unwrap_or(0) as usize);
    let Some(node) = cx.succeeds().then(|| any_node(cx.call)).flatten() else { return Ok(()) };
    match node.type_ {
        cuda::CU_GRAPH_NODE_TYPE_KERNEL
        | cuda::CU_GRAPH_NODE_TYPE_MEMCPY
        | cuda::CU_GRAPH_NODE_TYPE_MEMSET => GRAPHS.add_unfollowed(cx, graph),
        cuda::CU_GRAPH_NODE_TYPE_EMPTY | cuda::CU_GRAPH_NODE_TYPE_MEM_FREE => Ok(()),
        cuda::CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
            let allocation = node.__bindgen_anon_1.alloc();
            cx.forget_addresses(allocation.dptr, allocation.bytesize as u64);
            Ok(())
        }
        cuda::CU_GRAPH_NODE_TYPE_GRAPH => {
            let child = node.__bindgen_anon_1.graph();
            if child.ownership != cuda::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE {
                return GRAPHS.add_child(cx, graph, child.graph);
            }
            // The program may still add to the child, which now ends with its parent.
            disown(cx, child.graph);
            GRAPHS.add_unknown(cx, graph)
        }
        _ => {
            conditional_bodies(cx.call, cx.forward()).into_iter().for_each(|body| disown(cx, body));
            GRAPHS.add_unknown(cx, graph)
        }
    }
}

fn get(cx: &Cx) -> Checked {
    let Some(node) = cx.succeeds().then(|| any_node(cx.call)).flatten() else { return Ok(()) };
    if node.type_ == cuda::CU_GRAPH_NODE_TYPE_GRAPH {
        disown(cx, node.__bindgen_anon_1.graph().graph);
    }
    conditional_bodies(cx.call, cx.forward()).into_iter().for_each(|body| disown(cx, body));
    Ok(())
}

/// `handle` is a graph that a node owns. Whatever the model had under that handle, live or dead, is gone.
fn disown(cx: &Cx, handle: Handle) {
    cx.find(handle).iter().for_each(|object| cx.destroy(object));
    cx.forget(handle);
}
